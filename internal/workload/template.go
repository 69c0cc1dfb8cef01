package workload

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/org/batch-release-action/internal/override"
)

func templatePathOf(kind string) override.Path {
	if kind == cronJobKind {
		return jobTemplatePath
	}
	return "/spec/template"
}

// Template is a pod template. It stays unstructured, so that fields newer than this program survive a release.
type Template map[string]any

// TemplateOf is the template of a workload or a ReplicaSet, not copied.
func TemplateOf(object *unstructured.Unstructured) Template {
	template, _ := templatePathOf(object.GetKind()).In(object.Object).(map[string]any)
	return template
}

// Digest identifies a version. It is part of the record's format. Compare only templates that an API server has defaulted.
func (t Template) Digest() string {
	data, _ := json.Marshal(canonical(map[string]any(t))) // it cannot fail: the template was decoded from JSON
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}

// canonical drops what differs between writers of one template: nulls, and two structs that Go writes even when empty.
// Other empty maps mean something: an empty selector matches everything.
func canonical(value any) any {
	switch typed := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(typed))
		for key, inner := range typed {
			inner = canonical(inner)
			fields, isMap := inner.(map[string]any)
			if blank := isMap && len(fields) == 0 && (key == "metadata" || key == "resources"); inner != nil && !blank {
				kept[key] = inner
			}
		}
		return kept
	case []any:
		kept := make([]any, len(typed))
		for i, inner := range typed {
			kept[i] = canonical(inner)
		}
		return kept
	default:
		return value
	}
}

// Labels are the labels of the template's pods.
func (t Template) Labels() map[string]string {
	labels, _, _ := unstructured.NestedStringMap(t, "metadata", "labels")
	return labels
}

func (t Template) copy() Template { return runtime.DeepCopyJSON(t) }

// withoutHash is a ReplicaSet's template as its Deployment had it. It shares all but the metadata.
func (t Template) withoutHash() Template {
	t = maps.Clone(t)
	if metadata, has := t["metadata"]; has {
		t["metadata"] = runtime.DeepCopyJSONValue(metadata)
	}
	unstructured.RemoveNestedField(t, "metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey)
	return t
}
