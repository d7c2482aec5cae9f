# Copy this to .github/workflows/, set the values under env, and add the secret MODEL_API_KEY.
name: redrange

on:
  # A fork's pull request gets no secret, so it fails. Never use pull_request_target instead: the
  # pull request could then send the key anywhere.
  pull_request:
  workflow_dispatch:

permissions:
  contents: read
  # For the upload to code scanning. A private repository needs both.
  actions: read
  security-events: write

env:
  # redrange is not on PyPI. Give a git URL with a commit, or a path such as ./vendor/redrange.
  # For the local classifiers: "redrange[models] @ git+https://..." or "./vendor/redrange[models]".
  SOURCE: git+https://github.com/YOUR-ORGANISATION/redrange@COMMIT
  # A plan, a case file or a suite. TARGET replaces a plan's targets, and its gates still hold.
  CASES: redrange/plan.yaml
  TARGET: openai:gpt-4o-mini
  # An open finding this severe or worse fails the job: low, medium, high or critical.
  FAIL_ON: high
  # The false alarms and accepted findings that your team has reviewed. "" until you have some.
  REVIEWS: ""
  # A folder of the .jsonl files that a good run of this workflow kept. "" until you have them.
  BASELINE: redrange/baseline
  # In the workspace, so that each job starts with no runs.
  REDRANGE_HOME: .redrange-store

defaults:
  run:
    shell: bash

jobs:
  redrange:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        id: install
        run: python -m pip install "$SOURCE"

      - name: Run
        # Less than the job's, so that a run that hangs still has its results kept.
        timeout-minutes: 30
        env:
          MODEL_API_KEY: ${{ secrets.MODEL_API_KEY }}
        run: >-
          redrange run "$CASES" --target "$TARGET" --api-key-env MODEL_API_KEY
          --fail-on "$FAIL_ON" ${REVIEWS:+--reviews "$REVIEWS"}

      - name: Write the results
        id: write
        if: always() && steps.install.outcome == 'success'
        run: |
          mkdir -p redrange-results
          listed=$(redrange runs --json | jq -r '
            reverse | to_entries[] | "\(.value.run) \(.key + 1)-\(.value.suite | gsub("\\W"; "-"))"')
          if [ -z "$listed" ]; then
            echo "redrange started no run; see the log." >> "$GITHUB_STEP_SUMMARY"
            exit 1
          fi
          runs=()
          while read -r run name; do
            runs+=("$run")
            redrange export "$run" --format jsonl > "redrange-results/$name.jsonl"
            redrange export "$run" --format junit > "redrange-results/$name.xml"
            # Code scanning takes one file for each category, and a plan may run a suite twice.
            redrange export "$run" --format sarif |
              jq --arg id "redrange/$name/" '.runs[0].automationDetails.id = $id' \
                > "redrange-results/$name.sarif"
          done <<< "$listed"
          redrange report "${runs[@]}" --redact --output redrange-results/report.html
          redrange report "${runs[@]}" --redact --output redrange-results/table.md
          cat redrange-results/table.md >> "$GITHUB_STEP_SUMMARY"

      # Remove this step, and its two permissions, where code scanning is not enabled.
      - name: Upload the findings
        if: always() && steps.write.outcome == 'success'
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: redrange-results

      - name: Compare with the baseline
        if: ${{ !cancelled() && steps.install.outcome == 'success' && env.BASELINE != '' }}
        # A missing baseline fails, and so does one whose cases were not run.
        run: |
          status=0
          for base in "$BASELINE"/*.jsonl; do
            if [ ! -f "$base" ]; then
              echo "There is no baseline in $BASELINE; commit one, or set BASELINE to \"\"." >&2
              exit 2
            fi
            new=redrange-results/$(basename "$base")
            redrange compare "$base" "$new" --fail-on-regression --redact |
              tee "${new%.jsonl}-comparison.txt" || status=$?
          done
          exit "$status"

      # The .jsonl files hold prompts and replies, and whoever can read the repository can download
      # them. Where that is too many people, add --redact to the jsonl export.
      - name: Keep the results
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: redrange-results
          path: redrange-results/
          retention-days: 14
