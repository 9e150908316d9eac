# Plans each pull request in CI, with no cluster and no secret.
# Save it as .github/workflows/sorsa.yaml, and set two repository variables:
#   SORSA_SOURCE  the Git URL of your copy of sorsa, which the runner can clone
#   SORSA_REF     the tag or commit of it that your control plane runs
name: sorsa

# Never pull_request_target: that would run a fork's changes with your token.
# A merge queue waits for every required check to run again, on merge_group.
on: [pull_request, merge_group]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: sorsa-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    env:
      DEPLOY_PATH: . # the folder that holds projects/
    steps:
      # This is the pull request merged into its base, which is the first parent.
      # In a merge queue it also holds those ahead of it, so the branch is needed as well.
      - uses: actions/checkout@v4
        with:
          fetch-depth: ${{ github.event_name == 'pull_request' && 2 || 0 }}
          persist-credentials: false

      # GitHub keeps a cache to its pull request, so the first run of each one builds.
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/go/bin/sorsa
          key: sorsa-${{ runner.os }}-${{ runner.arch }}-${{ vars.SORSA_REF }}

      - if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false

      - name: Build sorsa
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          SORSA_SOURCE: ${{ vars.SORSA_SOURCE }}
          SORSA_REF: ${{ vars.SORSA_REF }}
        run: |
          : "${SORSA_SOURCE:?set this repository variable}" "${SORSA_REF:?set this repository variable}"
          git clone --quiet "$SORSA_SOURCE" "$RUNNER_TEMP/sorsa"
          git -C "$RUNNER_TEMP/sorsa" checkout --quiet "$SORSA_REF"
          go -C "$RUNNER_TEMP/sorsa" install ./cmd/sorsa

      - name: Plan
        env:
          QUEUE_BRANCH: ${{ github.event.merge_group.base_ref }}
        run: |
          export PATH="$PATH:$HOME/go/bin"
          base=HEAD~1
          if [ -n "$QUEUE_BRANCH" ]; then base=origin/${QUEUE_BRANCH#refs/heads/}; fi
          status=0
          sorsa plan --base "$base" --head HEAD -o markdown "$DEPLOY_PATH" >"$RUNNER_TEMP/plan.md" || status=$?
          cat "$RUNNER_TEMP/plan.md" >>"$GITHUB_STEP_SUMMARY"
          exit "$status"

      # A fork's token cannot comment, and a merge queue has no pull request. Their plans are in the run's summary.
      - name: Keep one comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_ENTERPRISE_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          HEAD_SHA: ${{ github.event.pull_request.head.sha }}
        run: |
          cd "$RUNNER_TEMP"
          [ -s plan.md ] || exit 0
          { printf '<!-- sorsa/ci -->\n\n'; cat plan.md; printf '\n<sub>Planned for %s.</sub>\n' "$HEAD_SHA"; } >comment.md
          issues="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/issues"
          gh api --paginate "$issues/$NUMBER/comments" >ours \
            --jq '.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- sorsa/ci -->"))) | .id'
          if read -r id <ours; then
            gh api --silent --method PATCH "$issues/comments/$id" --field body=@comment.md
          elif grep -qvE '^(### .*: no changes)?$' plan.md; then
            gh api --silent "$issues/$NUMBER/comments" --field body=@comment.md
          fi
