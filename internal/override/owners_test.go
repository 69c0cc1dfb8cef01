package override

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"

	"github.com/org/batch-release-action/internal/change"
)

// server keeps one object under the API server's own field manager.
type server struct {
	t       *testing.T
	manager *managedfields.FieldManager
	object  *unstructured.Unstructured
}

func newServer(t *testing.T) *server {
	kind := schema.GroupVersionKind{Group: "test", Version: "v1", Kind: "Thing"}
	s := &server{t: t, manager: managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), kind)}
	s.object = &unstructured.Unstructured{}
	s.object.SetGroupVersionKind(kind)
	return s
}

func (s *server) apply(manager, spec string) error {
	applied, err := s.manager.Apply(s.object, withSpec(s.t, spec), manager, false)
	if err == nil {
		s.object = applied.(*unstructured.Unstructured)
	}
	return err
}

func (s *server) update(manager string, values Values) {
	next := s.object.DeepCopy()
	for path, value := range values {
		if value == nil {
			unstructured.RemoveNestedField(next.Object, path.Keys()...)
		} else {
			path.set(next.Object, value)
		}
	}
	updated, err := s.manager.Update(s.object, next, manager)
	require.NoError(s.t, err)
	s.object = updated.(*unstructured.Unstructured)
}

func (s *server) override(saved Saved, values Values) Saved {
	saved = stored(s.t, saved.Override(s.object, values))
	s.update(change.Manager, values)
	return saved
}

func (s *server) owners(path Path) []string {
	var names []string
	for _, entry := range s.object.GetManagedFields() {
		is := func(other metav1.ManagedFieldsEntry) bool {
			return other.Manager == entry.Manager && other.Operation == entry.Operation
		}
		if manager, owns := Managers(s.object, is, path)[path]; owns {
			names = append(names, manager)
		}
	}
	return names
}

func TestRestoreOwnersEndsTheConflict(t *testing.T) {
	for name, c := range map[string]struct {
		applied, next string
		values        Values
	}{
		"one of several fields":      {"{a: 1, b: 1}", "{a: 2, b: 2}", Values{"/spec/a": int64(9)}},
		"a manager's only field":     {"{a: 1}", "{a: 2}", Values{"/spec/a": int64(9)}},
		"a list":                     {"{a: [1]}", "{a: [2]}", Values{"/spec/a": []any{int64(9)}}},
		"a map that we took away":    {"{a: {b: 1}, c: 1}", "{a: {b: 2}, c: 1}", Values{"/spec/a": nil}},
		"a field that we overwrote ": {"{a: {b: 1}}", "{a: {b: 2}}", Values{"/spec/a": map[string]any{"b": int64(9), "c": int64(9)}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			require.NoError(t, s.apply("helm", c.applied))
			before := fieldsOf(s.object.GetManagedFields()[0])
			saved := s.override(Saved{}, c.values)
			s.update(change.Manager, saved.Originals(s.object))
			require.ErrorContains(t, s.apply("helm", c.next), "conflict")
			assert.True(t, Ours(s.object, "/spec/a"))

			s.update(change.Manager, saved.RestoreOwners(s.object))
			require.Len(t, s.object.GetManagedFields(), 1)
			assert.Equal(t, before.String(), fieldsOf(s.object.GetManagedFields()[0]).String())
			assert.NoError(t, s.apply("helm", c.next))
		})
	}
}

func TestRestoreOwnersKeepsSharedOwnership(t *testing.T) {
	s := newServer(t)
	require.NoError(t, s.apply("helm", "{a: 1}"))
	require.NoError(t, s.apply("flux", "{a: 1}"))
	saved := s.override(Saved{}, Values{"/spec/a": int64(9)})
	s.update(change.Manager, saved.Originals(s.object))
	s.update(change.Manager, saved.RestoreOwners(s.object))
	assert.ElementsMatch(t, []string{"helm", "flux"}, s.owners("/spec/a"))
}

func TestRestoreOwnersLeavesWhatAnotherTook(t *testing.T) {
	s := newServer(t)
	require.NoError(t, s.apply("helm", "{a: 1, b: 1}"))
	saved := s.override(Saved{}, Values{"/spec/a": int64(9), "/spec/b": int64(9)})
	s.update("kubectl-edit", Values{"/spec/a": int64(5)})
	s.update(change.Manager, saved.Originals(s.object))
	s.update(change.Manager, saved.RestoreOwners(s.object))
	assert.Equal(t, []string{"kubectl-edit"}, s.owners("/spec/a"))
	assert.Equal(t, []string{"helm"}, s.owners("/spec/b"))
}

func TestWhatWeAddedToATemplateIsInherited(t *testing.T) {
	s := newServer(t)
	require.NoError(t, s.apply("helm", "{template: {image: v1, port: 1}}"))
	s.update("kubectl-rollout", Values{"/spec/template/restarted": "now"})
	saved := stored(t, Saved{}.SaveOwners(s.object, "/spec/template"))
	s.update(change.Manager, Values{"/spec/template/image": "v2", "/spec/template/env": "new"})
	s.update(change.Manager, saved.RestoreOwners(s.object, "/spec/template"))
	assert.Equal(t, []string{"helm"}, s.owners("/spec/template/env"))
	assert.NoError(t, s.apply("helm", "{template: {image: v3, port: 1, env: newer}}"))
}

func ownedBy(manager string, operation metav1.ManagedFieldsOperationType, fields string) metav1.ManagedFieldsEntry {
	return metav1.ManagedFieldsEntry{
		Manager: manager, Operation: operation, APIVersion: "test/v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
	}
}

func TestRestoreOwnersWhereTheSchemaMatters(t *testing.T) {
	for name, c := range map[string]struct {
		spec, theirs, ours string
		values             Values
	}{
		"a key of an atomic map": {
			"{selector: {app: web}}", `{"f:spec":{"f:selector":{}}}`, `{"f:spec":{"f:selector":{}}}`, Values{"/spec/selector/hash": "x"},
		},
		"an applied zero value that the object does not hold": {
			"{}", `{"f:spec":{"f:paused":{}}}`, `{"f:metadata":{"f:labels":{}}}`, Values{"/spec/paused": true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			object := withSpec(t, c.spec)
			helm := []metav1.ManagedFieldsEntry{ownedBy("helm", metav1.ManagedFieldsOperationApply, c.theirs)}
			object.SetManagedFields(helm)
			saved := stored(t, Saved{}.Override(object, c.values))
			object.SetManagedFields([]metav1.ManagedFieldsEntry{ownedBy(change.Manager, metav1.ManagedFieldsOperationUpdate, c.ours)})
			managedFields.set(object.Object, saved.RestoreOwners(object)[managedFields])
			assert.Equal(t, helm, object.GetManagedFields())
		})
	}
}

func TestTwoReleasesRestoreOwnersOneAfterTheOther(t *testing.T) {
	s := newServer(t)
	require.NoError(t, s.apply("helm", "{a: 1, b: 1, both: [1]}"))
	before := fieldsOf(s.object.GetManagedFields()[0])
	first := s.override(Saved{}, Values{"/spec/a": int64(9), "/spec/both": []any{int64(8)}})
	second := s.override(Saved{}, Values{"/spec/b": int64(9), "/spec/both": []any{int64(9)}})

	s.update(change.Manager, Values{"/spec/a": int64(1)})
	s.update(change.Manager, first.RestoreOwnersExcept(s.object, "/spec/b", "/spec/both"))
	second = second.TakeOwners(first, "/spec/b", "/spec/both")
	assert.Equal(t, []string{"helm"}, s.owners("/spec/a"))
	assert.Equal(t, []bool{false, true, true}, []bool{Ours(s.object, "/spec/a"), Ours(s.object, "/spec/b"), Ours(s.object, "/spec/both")})

	s.update(change.Manager, Values{"/spec/b": int64(1), "/spec/both": []any{int64(1)}})
	s.update(change.Manager, second.RestoreOwners(s.object))
	require.Len(t, s.object.GetManagedFields(), 1)
	assert.Equal(t, before.String(), fieldsOf(s.object.GetManagedFields()[0]).String())
}
