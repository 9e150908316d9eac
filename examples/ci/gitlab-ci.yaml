# Plans each merge request in CI, with no cluster and no secret.
# Add it to .gitlab-ci.yml, and set two CI/CD variables:
#   SORSA_SOURCE  the Git URL of your copy of sorsa, which the runner can clone
#   SORSA_REF     the tag or commit of it that your control plane runs
# It runs in the stage "test" of merge request pipelines. Put your other checks there too:
# GitLab judges a merge request by that pipeline, and no longer by its branch's.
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
        : "${SORSA_SOURCE:?set this CI/CD variable}" "${SORSA_REF:?set this CI/CD variable}"
        source=$(mktemp -d)
        git clone --quiet "$SORSA_SOURCE" "$source"
        git -C "$source" checkout --quiet "$SORSA_REF"
        go -C "$source" build -o "$CI_PROJECT_DIR/.sorsa-bin/" ./cmd/sorsa
      fi
    - export PATH="$CI_PROJECT_DIR/.sorsa-bin:$PATH"
  script:
    # In a fork's pipeline, origin is the fork, whose copy of the target branch may be old.
    - target=origin
    - if [ "$CI_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then target=$CI_MERGE_REQUEST_PROJECT_URL.git; fi
    # Plan the result of merging, so that what the target has gained does not look deleted.
    - git fetch --quiet "$target" "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - base=$(git rev-parse FETCH_HEAD)
    - git -c user.name=CI -c user.email=ci@example.com merge --quiet --no-edit "$base"
    - sorsa plan --base "$base" --head HEAD "$DEPLOY_PATH" >plan.txt || status=$?
    - cat plan.txt
    - exit "${status:-0}"
  artifacts:
    when: always
    expose_as: sorsa plan
    paths: [plan.txt]
