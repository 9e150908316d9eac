# Plans each merge request in CI, with no cluster and no secret.
# Add it to .gitlab-ci.yml, and set two CI/CD variables:
#   SORSA_SOURCE  the Git URL of your copy of sorsa
#   SORSA_REF     the tag or commit of it that your control plane runs
sorsa-plan:
  image: golang:1.26
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    DEPLOY_PATH: . # the folder that holds projects/
    GIT_DEPTH: "0" # a merge needs the common ancestor
  cache:
    key: sorsa-$SORSA_REF
    paths: [.sorsa-bin]
  before_script:
    - |
      if [ ! -x .sorsa-bin/sorsa ]; then
        git clone --quiet "$SORSA_SOURCE" /tmp/sorsa
        git -C /tmp/sorsa checkout --quiet "$SORSA_REF"
        go -C /tmp/sorsa build -o "$CI_PROJECT_DIR/.sorsa-bin/" ./cmd/sorsa
      fi
    - export PATH="$CI_PROJECT_DIR/.sorsa-bin:$PATH"
  script:
    # Plan the result of merging, so that what the target has gained does not look deleted.
    - git fetch --quiet origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - base=$(git rev-parse FETCH_HEAD)
    - git -c user.name=CI -c user.email=ci@example.com merge --quiet --no-edit "$base"
    - sorsa plan --base "$base" --head HEAD "$DEPLOY_PATH" >plan.txt || status=$?
    - cat plan.txt
    - exit "${status:-0}"
  artifacts:
    when: always
    expose_as: sorsa plan
    paths: [plan.txt]
