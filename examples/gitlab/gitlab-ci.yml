# Copy this to .gitlab-ci.yml. It needs a CI/CD variable KUBECONFIG of the type File. See docs/gitlab.md.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"

variables:
  BATCH_RELEASE_IMAGE:
    description: The image to release
  BATCH_RELEASE_WORKLOAD: deployment/web
  BATCH_RELEASE_NAMESPACE: shop
  BATCH_RELEASE_BATCHES: 10%, 50%, 100% # each needs its job below
  BATCH_RELEASE_RELEASE: $CI_PIPELINE_ID
  GIT_STRATEGY: none
  TOOL_VERSION: 1.0.0
  TOOL_DOWNLOADS: https://github.com/org/batch-release-action/releases/download

stages: [plan, first, half, rest, rollback]

default:
  # GitLab needs a shell, and the batch-release image has none.
  image: alpine:3
  before_script:
    - cd "$(mktemp -d)"
    - archive=batch-release_${TOOL_VERSION}_linux_amd64.tar.gz
    - wget -q "$TOOL_DOWNLOADS/v$TOOL_VERSION/$archive" "$TOOL_DOWNLOADS/v$TOOL_VERSION/checksums.txt"
    - grep " $archive$" checksums.txt | sha256sum -c -
    - tar -xzf "$archive" batch-release
    - export PATH="$PWD:$PATH"
    - cd "$CI_PROJECT_DIR"

plan:
  stage: plan
  script: [batch-release plan]

first:
  stage: first
  script: [batch-release advance --batch 1]

half:
  stage: half
  when: manual
  allow_failure: false # without it, the pipeline goes past a manual job
  environment: production
  script: [batch-release advance --batch 2]

rest:
  stage: rest
  when: manual
  allow_failure: false
  environment: production
  script: [batch-release advance --batch 3]

rollback:
  stage: rollback
  when: on_failure
  script: [batch-release rollback]

# Without Premium's deployment approvals, GitLab cannot reject a manual job. It runs no job after a cancel. Play this one for both.
reject:
  stage: rollback
  needs: [plan]
  when: manual
  allow_failure: true
  script: [batch-release rollback]
