# init holds the workload, your own `helm upgrade` changes it without starting a pod, and the batches let it out.
# Helm needs its usual permissions, Secrets included, on top of examples/rbac/role.yaml.
# The chart's hooks and its other objects do not wait for the batches: see docs/helm-gitops.md.
name: Release with Helm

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
  group: release-shop-web

env:
  BATCH_RELEASE_WORKLOAD: deployment/web
  BATCH_RELEASE_NAMESPACE: shop

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
      plan: ${{ steps.plan.outputs.plan }}
    steps:
      - id: plan
        uses: org/batch-release-action@v1
        with:
          command: plan
          kubeconfig: ${{ secrets.KUBECONFIG }}
          github-token: ${{ github.token }}
          batches: 10%, 50%, 100%
          environment: -, production, production # the first batch needs no approval

  upgrade:
    needs: plan
    runs-on: ubuntu-latest
    outputs:
      stable: ${{ steps.helm.outputs.stable }}
      new: ${{ steps.helm.outputs.new }}
    steps:
      - uses: actions/checkout@v6
      - uses: org/batch-release-action@v1
        with:
          command: init
          kubeconfig: ${{ secrets.KUBECONFIG }}
          plan: ${{ needs.plan.outputs.plan }}
      - name: Upgrade the chart while the workload is held
        id: helm
        shell: bash
        env:
          KUBECONFIG_BASE64: ${{ secrets.KUBECONFIG }}
          IMAGE: ${{ inputs.image }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && echo "$KUBECONFIG_BASE64" | base64 --decode > "$KUBECONFIG")
          # The revision to go back to, and the one that this upgrade makes even if it fails.
          helm history web --namespace "$BATCH_RELEASE_NAMESPACE" --output json |
            jq -r '"stable=\(map(select(.status == "deployed")) | last | .revision // "")", "new=\(last.revision + 1)"' >> "$GITHUB_OUTPUT"
          # No --wait: the new pods start only in the batches.
          # With any --set, Helm drops the values of earlier upgrades: keep them, or give your usual --values.
          helm upgrade web ./chart --namespace "$BATCH_RELEASE_NAMESPACE" --reset-then-reuse-values --set-string image="$IMAGE"

  release:
    name: Batch ${{ matrix.batch }} (${{ matrix.name }})
    needs: [plan, upgrade]
    runs-on: ubuntu-latest
    strategy:
      max-parallel: 1 # without it, one approval releases every batch
      fail-fast: true
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    environment: ${{ matrix.environment }}
    steps:
      - uses: org/batch-release-action@v1
        with:
          kubeconfig: ${{ secrets.KUBECONFIG }}
          plan: ${{ needs.plan.outputs.plan }}
          batch: ${{ matrix.batch }}

  # No environment here: a rollback must not wait for an approval.
  # The condition covers a failure, a rejection, a timeout and a cancelled run.
  rollback:
    needs: [plan, upgrade, release]
    if: always() && needs.plan.result == 'success' && needs.release.result != 'success'
    runs-on: ubuntu-latest
    steps:
      - id: rollback
        uses: org/batch-release-action@v1
        with:
          command: rollback
          kubeconfig: ${{ secrets.KUBECONFIG }}
      # Without this, Helm keeps the rejected version, and a later upgrade that reuses its values puts it on every pod.
      - name: Roll Helm back too
        if: steps.rollback.outputs.phase == 'RolledBack' && needs.upgrade.outputs.stable != ''
        shell: bash
        env:
          KUBECONFIG_BASE64: ${{ secrets.KUBECONFIG }}
          STABLE: ${{ needs.upgrade.outputs.stable }}
          NEW: ${{ needs.upgrade.outputs.new }}
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && echo "$KUBECONFIG_BASE64" | base64 --decode > "$KUBECONFIG")
          latest=$(helm history web --namespace "$BATCH_RELEASE_NAMESPACE" --output json | jq last.revision)
          # Only this run's revision: if the job is run again later, it must not take back a newer one.
          [ "$latest" = "$NEW" ] || exit 0
          # Helm's last deployed revision need not be what ran: an earlier release may have been rolled back without Helm.
          # A dry run fills in the server's defaults. A restart is no other version.
          template='.spec.template | del(.metadata.annotations["kubectl.kubernetes.io/restartedAt"]) | del(.metadata.annotations | select(. == {}))'
          in_helm=$(helm get manifest web --namespace "$BATCH_RELEASE_NAMESPACE" --revision "$STABLE" |
            kubectl patch --local --filename - --type merge --patch '{}' --output json |
            jq 'select((.kind | ascii_downcase) + "/" + .metadata.name == env.BATCH_RELEASE_WORKLOAD)
              | [{op: "replace", path: "/spec/template", value: .spec.template}]' |
            kubectl patch "$BATCH_RELEASE_WORKLOAD" --namespace "$BATCH_RELEASE_NAMESPACE" --type json --patch-file /dev/stdin --dry-run=server --output json |
            jq "$template")
          live=$(kubectl get "$BATCH_RELEASE_WORKLOAD" --namespace "$BATCH_RELEASE_NAMESPACE" --output json | jq "$template")
          if [ "$in_helm" != "$live" ]; then
            echo "::error::The pods are rolled back, but Helm is not: its revision $STABLE has another pod template than $BATCH_RELEASE_WORKLOAD." \
              "Find the revision that runs with helm history, and give that to helm rollback."
            exit 1
          fi
          helm rollback web "$STABLE" --namespace "$BATCH_RELEASE_NAMESPACE"
