"""`fix`: patches are proposed and verified away from the work tree, which is written last."""
