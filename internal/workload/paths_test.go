package workload

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/org/batch-release-action/internal/override"
)

// Writes stay untyped, so the compiler does not check their paths.
func TestEveryPathThatIsWrittenIsAFieldOfItsKind(t *testing.T) {
	shared := []override.Path{selectorPath, templatePathOf(""), minReadyPath, historyPath}
	for kind, paths := range map[reflect.Type][]override.Path{
		reflect.TypeFor[appsv1.Deployment]():  {replicasPath, pausedPath, deadlinePath, surgePath, unavailablePath},
		reflect.TypeFor[appsv1.StatefulSet](): {strategyTypePath, partitionPath, updateUnavailablePath},
		reflect.TypeFor[appsv1.DaemonSet]():   {strategyTypePath, updateSurgePath},
	} {
		for _, path := range placement {
			paths = append(paths, templatePathOf("")+path)
		}
		for _, path := range append(paths, shared...) {
			assert.True(t, hasField(kind, path.Keys()), "%s has no %s", kind, path)
		}
	}
	assert.False(t, hasField(reflect.TypeFor[appsv1.Deployment](), []string{"spec", "pasued"}))
}

func hasField(parent reflect.Type, keys []string) bool {
	if len(keys) == 0 {
		return true
	}
	if parent.Kind() == reflect.Pointer {
		parent = parent.Elem()
	}
	for field := range parent.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == keys[0] {
			return hasField(field.Type, keys[1:])
		}
	}
	return false
}
