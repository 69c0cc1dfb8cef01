# Copy this to .github/actions/batch-release-setup/action.yml, and put in your ids, resource group and cluster.
# The calling workflow needs the permission `id-token: write`.
name: Sign in to AKS
description: Writes a kubeconfig whose helper, kubelogin, renews its token from GitHub's OIDC token.

inputs:
  client-id:
    description: The application or managed identity that trusts this repository.
    default: 00000000-0000-0000-0000-000000000001
  tenant-id:
    description: Its tenant.
    default: 00000000-0000-0000-0000-000000000002

runs:
  using: composite
  steps:
    - uses: azure/login@v3
      with:
        client-id: ${{ inputs.client-id }}
        tenant-id: ${{ inputs.tenant-id }}
        subscription-id: 00000000-0000-0000-0000-000000000003
    - uses: azure/use-kubelogin@v1.3 # the hosted runners lack it
      with:
        kubelogin-version: v0.2.19
    - shell: bash
      env:
        CLIENT_ID: ${{ inputs.client-id }}
        TENANT_ID: ${{ inputs.tenant-id }}
      run: |
        export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
        az aks get-credentials --resource-group shop --name production --file "$KUBECONFIG"
        # Not `--login azurecli`: after an OIDC sign-in, az cannot renew a token.
        kubelogin convert-kubeconfig --login workloadidentity --client-id "$CLIENT_ID" --tenant-id "$TENANT_ID"
        echo "KUBECONFIG=$KUBECONFIG" >> "$GITHUB_ENV"
