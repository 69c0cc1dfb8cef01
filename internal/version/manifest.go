package version

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/org/batch-release-action/internal/document"
	"github.com/org/batch-release-action/internal/outcome"
)

// MaxManifest is the largest manifest, in bytes.
const MaxManifest = 16 << 20

// Manifest is the objects of a rendered file.
type Manifest struct {
	objects       []map[string]any
	includeConfig bool
}

// ParseManifest reads one or more documents, or a List. Its error is outcome.Faults.
func ParseManifest(data []byte) (Manifest, error) {
	if len(data) > MaxManifest {
		return Manifest{}, fault("is larger than 16 MiB", "render only the workload, as `helm template --show-only` does")
	}
	documents, err := document.Split(data)
	if err != nil {
		return Manifest{}, fault(err.Error(), "give rendered YAML, as `helm template` or `kustomize build` prints it")
	}
	return Manifest{objects: slices.DeleteFunc(documents, func(object map[string]any) bool { return text(object, "kind") == "" })}, nil
}

func kindOf(object map[string]any) schema.GroupKind {
	return schema.FromAPIVersionAndKind(text(object, "apiVersion"), text(object, "kind")).GroupKind()
}

// isIn takes an empty namespace for any, because role needs none.
func isIn(object map[string]any, namespace string) bool {
	return namespace == "" || cmp.Or(text(object, "metadata", "namespace"), namespace) == namespace
}

// Pick returns the named workload's pod template. An object without metadata.namespace counts as being in the given
// namespace, as with `kubectl apply -n`. Its error is outcome.Faults.
func (m Manifest) Pick(kind schema.GroupKind, name, namespace string) (Version, error) {
	var v Version
	var found []map[string]any
	for _, object := range m.objects {
		objectKind, objectName := kindOf(object), text(object, "metadata", "name")
		switch title := strings.ToLower(objectKind.Kind) + "/" + objectName; {
		case !isIn(object, namespace):
			v.Others = append(v.Others, title+" (namespace "+text(object, "metadata", "namespace")+")")
		case objectKind == kind && objectName == name:
			found = append(found, object)
		case objectKind.Kind == kind.Kind && objectName == name:
			v.Others = append(v.Others, fmt.Sprintf("%s (apiVersion %q)", title, text(object, "apiVersion")))
		default:
			v.Others = append(v.Others, title)
		}
	}

	wanted := strings.ToLower(kind.Kind) + "/" + name
	switch {
	case len(m.objects) == 0:
		return Version{}, fault("holds no Kubernetes object", "check the step that renders it")
	case len(found) == 0:
		// The message cuts a long list short, so objects of the same kind and a like name go first.
		near := func(title string) bool { return strings.HasPrefix(title, wanted) }
		others := append(slices.DeleteFunc(slices.Clone(v.Others), func(t string) bool { return !near(t) }), slices.DeleteFunc(v.Others, near)...)
		return Version{}, fault(fmt.Sprintf("has no %s for the namespace %s, only %s", wanted, namespace, joinFirst(others)),
			"render it with the same name and namespace as the live workload")
	case slices.ContainsFunc(found, func(object map[string]any) bool { return !reflect.DeepEqual(object["spec"], found[0]["spec"]) }):
		return Version{}, fault(fmt.Sprintf("has %s %d times, and they differ", wanted, len(found)), "keep one")
	}
	var err error
	if v.Spec, v.Template, err = splitSpec(found[0]); err != nil {
		return Version{}, fault(wanted+": "+err.Error(), "give the whole workload, as `kubectl apply` would take it")
	}
	if v.Config, err = m.configOf(v.Template, namespace); err != nil {
		return Version{}, err
	}
	if included := titles(v.Config); v.Config.Included {
		v.Others = slices.DeleteFunc(v.Others, func(title string) bool { return slices.Contains(included, title) })
	}
	return v, nil
}

// templatePath is where a workload's spec has its pod template.
func templatePath(workload map[string]any) []string {
	if kindOf(workload) == (schema.GroupKind{Group: "batch", Kind: "CronJob"}) {
		return []string{"jobTemplate", "spec", "template"}
	}
	return []string{"template"}
}

// splitSpec returns copies of a workload's pod template and of the rest of its spec. Null fields are dropped, so that
// both can be compared with what the API server returns.
func splitSpec(workload map[string]any) (spec, template map[string]any, err error) {
	if err := convert(workload["spec"], &spec); err != nil {
		return nil, nil, fmt.Errorf("spec is not valid: %w", err)
	}
	dropNulls(spec)
	path := templatePath(workload)
	found, _, _ := unstructured.NestedFieldNoCopy(spec, path...)
	var typed corev1.PodTemplateSpec
	if err := convert(found, &typed); err != nil {
		return nil, nil, fmt.Errorf("spec is not valid: %w", err)
	}
	if len(typed.Spec.Containers) == 0 {
		return nil, nil, fmt.Errorf("spec.%s.spec.containers is missing", strings.Join(path, "."))
	}
	template, _ = found.(map[string]any)
	unstructured.RemoveNestedField(spec, path...)
	return spec, template, nil
}

// convert copies a value through JSON, as the API server would read it.
func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(data, to)
}

// dropNulls removes the keys that a chart rendered with no value.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if field == nil {
				delete(value, key)
			}
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

func fault(problem, remedy string) error {
	return outcome.Faults{{Path: "manifest", Problem: problem, Remedy: remedy}}
}
