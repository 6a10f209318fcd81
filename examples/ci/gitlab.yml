# Add to .gitlab-ci.yml. Set ANTHROPIC_API_KEY, OPENAI_API_KEY and GITLAB_TOKEN as masked CI/CD variables.

# A push to a branch with a merge request starts one pipeline, not two. Keep your own workflow, if you have one.
workflow:
  rules:
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

adversarial-review:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  timeout: 40 minutes
  # Runs take turns, so that each finds the answers and the comments of the last one.
  resource_group: adversarial-review-$CI_MERGE_REQUEST_IID
  variables:
    GIT_DEPTH: "0"
    ADVERSARIAL_REVIEW_STATE_DIR: .adversarial-review-state
  cache:
    key: adversarial-review-$CI_MERGE_REQUEST_IID
    paths: [.adversarial-review-state]
    when: always
  before_script:
    - pip install --quiet "adversarial-gate[anthropic,openai,gitlab] @ git+https://github.com/OWNER/adversarial-review@REVISION"
  script:
    - |
      # GitLab caches only inside the checkout, where a change could bring stored answers of its own.
      if [ -n "$(git ls-files -- "$ADVERSARIAL_REVIEW_STATE_DIR")" ]; then
        rm -rf "$ADVERSARIAL_REVIEW_STATE_DIR"
        echo "$ADVERSARIAL_REVIEW_STATE_DIR must not be committed."
        exit 2
      fi

      XDG_CONFIG_HOME="$(mktemp -d)"
      export XDG_CONFIG_HOME
      mkdir "$XDG_CONFIG_HOME/adversarial-review"
      cat >"$XDG_CONFIG_HOME/adversarial-review/config.toml" <<'TOML'
      reviewers.claude.type = "anthropic"
      reviewers.codex.type = "openai"
      TOML

      # Reviewers and linters don't inherit the token.
      token=${GITLAB_TOKEN:-}
      unset GITLAB_TOKEN

      # The label accepts the commit that it was added on, and no later one.
      is_accepted() {
        case ",$CI_MERGE_REQUEST_LABELS," in *,accept-dismissals,*) ;; *) return 1 ;; esac
        GITLAB_TOKEN=$token python -I - <<'PYTHON'
      import os, sys
      from datetime import datetime
      import gitlab

      env = os.environ
      if not env["GITLAB_TOKEN"]:
          sys.exit("The label accept-dismissals counts only with GITLAB_TOKEN, which tells when it was added.")
      client = gitlab.Gitlab(env["CI_SERVER_URL"], private_token=env["GITLAB_TOKEN"], timeout=30)
      project = client.projects.get(env["CI_MERGE_REQUEST_PROJECT_ID"], lazy=True)
      request = project.mergerequests.get(env["CI_MERGE_REQUEST_IID"], lazy=True)
      commit = env.get("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or env["CI_COMMIT_SHA"]
      pushed = [
          datetime.fromisoformat(version.created_at)
          for version in request.diffs.list(get_all=True)
          if version.head_commit_sha == commit
      ]
      labelled = [
          datetime.fromisoformat(event.created_at)
          for event in request.resourcelabelevents.list(get_all=True)
          if event.action == "add" and event.label and event.label["name"] == "accept-dismissals"
      ]
      if not pushed or not labelled or max(labelled) < max(pushed):
          sys.exit("The label accept-dismissals is older than this commit. Remove it and add it again.")
      PYTHON
      }
      set --
      if is_accepted; then set -- --accept-dismissals; fi
      status=0
      adversarial-review "$@" --format gitlab --output gl-code-quality-report.json || status=$?
      case $status in 0 | 1 | 3)
        adversarial-review show --output adversarial-review.json >/dev/null || true
        GITLAB_TOKEN=$token adversarial-review comment || true
        ;;
      esac

      if [ "$status" = 3 ] && [ "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        echo "NOT REVIEWED: a fork gets no keys, so no model reviewed it. The checks alone decide this job."
        status=75
        adversarial-review "$@" --tier checks --no-state >/dev/null || status=$?
      fi
      exit "$status"
  # 75 is a fork whose checks found nothing that blocks. The pipeline goes on, with a warning.
  allow_failure:
    exit_codes: [75]
  artifacts:
    when: always
    paths: [adversarial-review.json]
    reports:
      codequality: gl-code-quality-report.json

# The Code Quality widget shows what a merge request adds to its target's report, so the target needs one.
adversarial-review-baseline:
  image: python:3.13
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_STRATEGY: none
  before_script: []
  script:
    - echo '[]' >gl-code-quality-report.json
  artifacts:
    reports:
      codequality: gl-code-quality-report.json
