package preflight

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/override"
)

// reconcilers are the GitOps tools. One is known by its field managers, or by a label or annotation (marks) where it applies
// under another manager's name.
var reconcilers = []struct {
	name, remedy    string
	managers, marks []string
}{
	{"Argo CD", "keep automated sync and self-heal off until Git has the version that runs and the Application is refreshed",
		[]string{"argocd-controller", "argocd-application-controller"}, []string{"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"}},
	{"Flux", "keep its Kustomization or HelmRelease suspended (flux suspend) until Git has the version that runs and the source has fetched it",
		[]string{"kustomize-controller", "helm-controller"}, []string{"kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"}},
}

func (t Target) reconcilerWarnings() []string {
	object := t.Workload.Object
	var warnings []string
	for _, reconciler := range reconcilers {
		owned := t.fieldsOwnedBy(append([]override.Path{t.Workload.Ref.Kind.TemplatePath()}, t.Driver.Status().Settings...),
			func(entry metav1.ManagedFieldsEntry) bool { return slices.Contains(reconciler.managers, entry.Manager) })
		marked := slices.ContainsFunc(reconciler.marks, func(key string) bool {
			return object.GetLabels()[key] != "" || object.GetAnnotations()[key] != ""
		})
		switch {
		case owned != "":
			warnings = append(warnings, fmt.Sprintf("%s owns fields of %s that the release changes (%s), and a sync would undo them; %s", reconciler.name, t.Workload.Ref, owned, reconciler.remedy))
		case marked:
			warnings = append(warnings, fmt.Sprintf("%s manages %s, and a sync would undo the release's changes; %s", reconciler.name, t.Workload.Ref, reconciler.remedy))
		}
	}
	// A manager that updates also owns the fields that the API server has defaulted. Only one that applies owns just those that it declares.
	if owned := t.fieldsOwnedBy(t.Driver.Status().Settings, isApply); owned != "" && len(warnings) == 0 {
		warnings = append(warnings, fmt.Sprintf("another manager declares settings of %s that the release overrides (%s); applying them again after batch 1 conflicts, or is drift, "+
			"so do not until the release has ended", t.Workload.Ref, owned))
	}
	return warnings
}

func isApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Operation == metav1.ManagedFieldsOperationApply
}

// fieldsOwnedBy lists the paths that the chosen managers own, such as "spec.paused by helm".
func (t Target) fieldsOwnedBy(paths []override.Path, chosen func(metav1.ManagedFieldsEntry) bool) string {
	var owned []string
	managers := override.Managers(t.Workload.Object, chosen, paths...)
	for _, path := range paths {
		if manager, has := managers[path]; has {
			owned = append(owned, path.String()+" by "+manager)
		}
	}
	return strings.Join(owned, ", ")
}

// Hold warns, for init, of a manifest that declares the field that holds the workload.
func (t Target) Hold() []string {
	field := t.Driver.Status().HoldField
	var applied unstructured.Unstructured
	_ = applied.UnmarshalJSON([]byte(t.Workload.Object.GetAnnotations()[corev1.LastAppliedConfigAnnotation])) // most have none
	if field.In(applied.Object) != nil || t.fieldsOwnedBy([]override.Path{field}, isApply) != "" {
		return []string{fmt.Sprintf("the manifest of %s declares %s, which holds it; applying that removes the hold or conflicts with it. "+
			"Roll back, take it out of the manifest, apply that change by itself, then start again", t.Workload.Ref, field)}
	}
	// Helm 3 owns defaulted fields too, and does not own a declared paused: false, so managedFields cannot say what its chart declares.
	helm3 := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "helm" && !isApply(entry) }
	if t.fieldsOwnedBy([]override.Path{field, t.Workload.Ref.Kind.TemplatePath()}, helm3) != "" {
		return []string{fmt.Sprintf("if the chart of %s declares %s, helm upgrade removes the hold; check that it does not", t.Workload.Ref, field)}
	}
	return nil
}
