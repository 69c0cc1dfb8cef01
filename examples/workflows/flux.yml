# Suspends a Flux Kustomization, releases, commits the version, has Flux fetch that commit, and resumes.
# After a rollback it resumes with no commit. The Kustomization applies deploy/ from this repository's main branch.
# It needs examples/gitops/flux-role.yaml as well. See docs/helm-gitops.md.
name: Release beside Flux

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
  FLUX_NAMESPACE: flux-system
  KUSTOMIZATION: kustomizations.kustomize.toolkit.fluxcd.io/web
  SOURCE: gitrepositories.source.toolkit.fluxcd.io/web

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
      - name: Suspend Flux
        run: |
          state=$(kubectl get "$KUSTOMIZATION" --namespace "$FLUX_NAMESPACE" --output json)
          if jq --exit-status '.spec.suspend and .metadata.annotations["batch-release/suspended"] != env.GITHUB_RUN_ID' <<< "$state" > /dev/null; then
            echo "::error::Someone else, or an earlier run, has suspended $KUSTOMIZATION. Have them resume it, or run that run's resume job again."
            exit 1
          fi
          # A parent Kustomization would take back a field that kubectl's own field manager has set.
          kubectl patch "$KUSTOMIZATION" --namespace "$FLUX_NAMESPACE" --field-manager flux-client-side-apply --type merge \
            --patch '{"metadata": {"annotations": {"batch-release/suspended": "${{ github.run_id }}"}}, "spec": {"suspend": true}}'

  release:
    needs: suspend
    uses: org/batch-release-action/.github/workflows/batch-release.yml@v1
    with:
      workload: deployment/web
      namespace: shop
      image: ${{ inputs.image }}
      batches: 10%, 50%, 100%
      environments: "-, production, production"
      only-attempt: ${{ needs.suspend.outputs.attempt }} # "Re-run failed jobs" would release with Flux running
    secrets:
      KUBECONFIG: ${{ secrets.KUBECONFIG }}

  # It goes by the cluster and by Git, not by how the other jobs ended, so it is right after a cancelled run and can be run again.
  # Where a step fails, Flux stays suspended. The annotation says which run has suspended it.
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
          suspended_here=$(kubectl get "$KUSTOMIZATION" --namespace "$FLUX_NAMESPACE" --output json |
            jq '.spec.suspend and .metadata.annotations["batch-release/suspended"] == env.GITHUB_RUN_ID')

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
            echo "::error::Git has another pod template than $WORKLOAD, and Flux would put it on every pod. Revert it or release it, then run this job again."
            exit 1
          fi
          if ! git diff --quiet; then
            git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
              commit --all --message "Release $IMAGE"
            git push origin HEAD:main
          fi
      # Resuming fetches nothing, so without this Flux would apply the commit from before the release.
      - name: Have Flux fetch this commit
        run: |
          now=$(date +%s.%N)
          kubectl annotate "$SOURCE" --namespace "$FLUX_NAMESPACE" --field-manager flux-client-side-apply --overwrite reconcile.fluxcd.io/requestedAt="$now"
          kubectl wait "$SOURCE" --namespace "$FLUX_NAMESPACE" --timeout 5m --for "jsonpath={.status.lastHandledReconcileAt}=$now"
          kubectl wait "$SOURCE" --namespace "$FLUX_NAMESPACE" --timeout 5m --for "jsonpath={.status.artifact.revision}=main@sha1:$(git rev-parse HEAD)"
      - name: Resume Flux, unless someone else has suspended it
        run: |
          by=$(kubectl get "$KUSTOMIZATION" --namespace "$FLUX_NAMESPACE" --output 'jsonpath={.metadata.annotations.batch-release/suspended}')
          [ "$by" != "$GITHUB_RUN_ID" ] || kubectl patch "$KUSTOMIZATION" --namespace "$FLUX_NAMESPACE" --field-manager flux-client-side-apply --type merge \
            --patch '{"metadata": {"annotations": {"batch-release/suspended": null}}, "spec": {"suspend": null}}'
