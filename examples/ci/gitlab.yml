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

      set --
      case ",$CI_MERGE_REQUEST_LABELS," in *,accept-dismissals,*) set -- --accept-dismissals ;; esac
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
