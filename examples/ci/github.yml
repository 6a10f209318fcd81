# Copy to .github/workflows/adversarial-review.yml.
name: adversarial review

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions:
  contents: write # GitHub asks for this to resolve a thread. With read, a person resolves them.
  pull-requests: write

# Runs take turns, so that each finds the answers that the last one paid for.
concurrency:
  group: adversarial-review-${{ github.event.pull_request.number || github.ref }}
  queue: max # Otherwise a later event cancels a waiting run, which may be the one that accepts dismissals.

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v6
        with:
          ref: ${{ github.event.pull_request.head.sha || github.sha }}
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/adversarial-review@REVISION
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
          openai-api-key: ${{ secrets.OPENAI_API_KEY }}
