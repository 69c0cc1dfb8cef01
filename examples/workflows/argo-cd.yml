# Turns an Argo CD Application's automated sync off, releases, commits the version, has Argo CD fetch that commit, and turns it on.
# After a rollback it resumes with no commit. The Application has one source: deploy/ on this repository's main branch.
# It needs Argo CD 3.1 or later, and examples/gitops/argo-cd-role.yaml as well. See docs/helm-gitops.md.
name: Release beside Argo CD

on:
  workflow_dispatch:
    inputs:
      image:
        description: The image to release
        required: true

permissions:
  contents: read
  actions: read # lets the plan job look up the environments

# One release at a time. A newer run waits, and never cancels one that is under way.
concurrency:
  group: gitops-shop-web

defaults:
  run:
    shell: bash

env:
  WORKLOAD: deployment/web # as in the release job
  NAMESPACE: shop
  ARGO_NAMESPACE: argocd
  APPLICATION: applications.argoproj.io/web

jobs:
  suspend:
    runs-on: ubuntu-latest
    outputs:
      attempt: ${{ github.run_attempt }}
    steps:
      - name: Sign in
        env:
          KUBECONFIG_BASE64: ${{ secrets.KUBECONFIG }}
        run: |
          (umask 077 && echo "$KUBECONFIG_BASE64" | base64 --decode > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - name: Turn automated sync off
        run: |
          state=$(kubectl get "$APPLICATION" --namespace "$ARGO_NAMESPACE" --output json)
          if jq --exit-status '(.spec.syncPolicy.automated | . == null or .enabled == false)
              and .metadata.annotations["batch-release/suspended"] != env.GITHUB_RUN_ID' <<< "$state" > /dev/null; then
            echo "::error::Someone else, or an earlier run, has turned off the automated sync of $APPLICATION. Have them turn it on, or run that run's resume job again."
            exit 1
          fi
          state=$(kubectl patch "$APPLICATION" --namespace "$ARGO_NAMESPACE" --type merge --output json \
            --patch '{"metadata": {"annotations": {"batch-release/suspended": "${{ github.run_id }}"}}, "spec": {"syncPolicy": {"automated": {"enabled": false}}}}')
          if ! jq --exit-status '.spec.syncPolicy.automated.enabled == false and .operation == null' <<< "$state" > /dev/null; then
            echo "::error::$APPLICATION is in the middle of a sync, or Argo CD is older than 3.1."
            exit 1
          fi

  release:
    needs: suspend
    uses: org/batch-release-action/.github/workflows/batch-release.yml@v1
    with:
      workload: deployment/web
      namespace: shop
      image: ${{ inputs.image }}
      batches: 10%, 50%, 100%
      environments: "-, production, production"
      only-attempt: ${{ needs.suspend.outputs.attempt }} # "Re-run failed jobs" would release with Argo CD running
    secrets:
      KUBECONFIG: ${{ secrets.KUBECONFIG }}

  # It goes by the cluster and by Git, not by how the other jobs ended, so it is right after a cancelled run and can be run again.
  # Where a step fails, Argo CD stays suspended. The annotation says which run has suspended it.
  resume:
    needs: release
    if: always()
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          ref: main # as it is now, not as it was when the run began
      - name: Sign in
        env:
          KUBECONFIG_BASE64: ${{ secrets.KUBECONFIG }}
        run: |
          (umask 077 && echo "$KUBECONFIG_BASE64" | base64 --decode > "$RUNNER_TEMP/kubeconfig")
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      - id: status
        uses: org/batch-release-action@v1
        with:
          command: status
          kubeconfig: ${{ secrets.KUBECONFIG }}
          workload: ${{ env.WORKLOAD }}
          namespace: ${{ env.NAMESPACE }}
          release: current
      - name: Stop while a release is open
        if: ${{ !contains(fromJSON('["", "Completed", "RolledBack", "Abandoned"]'), steps.status.outputs.phase) }}
        run: |
          echo "::error::A release is still open. End it, then run this job again."
          exit 1
      - name: Check that Git has the pod template that runs, or commit this run's image
        env:
          IMAGE: ${{ inputs.image }}
          COMPLETED: ${{ steps.status.outputs.phase == 'Completed' && steps.status.outputs.release == github.run_id }}
        run: |
          is_workload='(.kind | ascii_downcase) + "/" + .metadata.name == env.WORKLOAD'
          # A restart is no other version.
          template='.spec.template | del(.metadata.annotations["kubectl.kubernetes.io/restartedAt"]) | del(.metadata.annotations | select(. == {}))'
          render() { kustomize build deploy | kubectl patch --local --filename - --type merge --patch '{}' --output json | jq "$1"; }
          template_in_git() { # A dry run fills in the server's defaults.
            render "select($is_workload)"' | [{op: "replace", path: "/spec/template", value: .spec.template}]' |
              kubectl patch "$WORKLOAD" --namespace "$NAMESPACE" --type json --patch-file /dev/stdin --dry-run=server --output json | jq "$template"
          }
          in_git=$(template_in_git)
          live=$(kubectl get "$WORKLOAD" --namespace "$NAMESPACE" --output json | jq "$template")
          suspended_here=$(kubectl get "$APPLICATION" --namespace "$ARGO_NAMESPACE" --output json |
            jq '.spec.syncPolicy.automated.enabled == false and .metadata.annotations["batch-release/suspended"] == env.GITHUB_RUN_ID')

          if [[ $in_git != "$live" && $COMPLETED == true && $suspended_here == true ]]; then
            others_before=$(render "select($is_workload | not)")
            (cd deploy && kustomize edit set image "$IMAGE")
            others_after=$(render "select($is_workload | not)")
            if [[ $others_after != "$others_before" ]]; then
              echo "::error::More than $WORKLOAD uses this image in deploy/, and only it was released. Commit the image yourself, then run this job again."
              exit 1
            fi
            in_git=$(template_in_git)
          fi
          if [[ $in_git != "$live" ]]; then
            echo "::error::Git has another pod template than $WORKLOAD, and Argo CD would put it on every pod. Revert it or release it, then run this job again."
            exit 1
          fi
          if ! git diff --quiet; then
            git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
              commit --all --message "Release $IMAGE"
            git push origin HEAD:main
          fi
      # Argo CD remembers a branch's commit for minutes, so without this it would sync the one from before the release.
      - name: Have Argo CD fetch this commit
        run: |
          kubectl annotate "$APPLICATION" --namespace "$ARGO_NAMESPACE" --overwrite argocd.argoproj.io/refresh=normal
          # It takes the annotation off once it has fetched.
          asked=normal
          while [ -n "$asked" ]; do
            [ "$SECONDS" -lt 300 ] || { echo "::error::Argo CD has not refreshed $APPLICATION. Look at its controller, then run this job again."; exit 1; }
            sleep 1
            asked=$(kubectl get "$APPLICATION" --namespace "$ARGO_NAMESPACE" --output 'jsonpath={.metadata.annotations.argocd\.argoproj\.io/refresh}')
          done
          kubectl wait "$APPLICATION" --namespace "$ARGO_NAMESPACE" --timeout 5m --for "jsonpath={.status.sync.revision}=$(git rev-parse HEAD)"
      - name: Turn automated sync on, unless someone else has turned it off
        run: |
          by=$(kubectl get "$APPLICATION" --namespace "$ARGO_NAMESPACE" --output 'jsonpath={.metadata.annotations.batch-release/suspended}')
          [ "$by" != "$GITHUB_RUN_ID" ] || kubectl patch "$APPLICATION" --namespace "$ARGO_NAMESPACE" --type merge \
            --patch '{"metadata": {"annotations": {"batch-release/suspended": null}}, "spec": {"syncPolicy": {"automated": {"enabled": true}}}}'
