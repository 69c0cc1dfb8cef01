package override

import (
	"bytes"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/org/batch-release-action/internal/change"
)

// Owner is a field manager, with those of its fields that our writes may take from it.
type Owner struct {
	Manager    string                            `json:"manager"`
	Operation  metav1.ManagedFieldsOperationType `json:"operation"`
	APIVersion string                            `json:"apiVersion"`
	Fields     json.RawMessage                   `json:"fields"`
}

// SaveOwners adds the present owners of everything at and under the paths. Call it directly for a field whose
// value is not to be restored, such as the pod template.
func (s Saved) SaveOwners(obj *unstructured.Unstructured, paths ...Path) Saved {
	if len(paths) == 0 {
		return s
	}
	s.Owners = slices.Clone(s.Owners)
	for _, entry := range entriesOf(obj, func(entry metav1.ManagedFieldsEntry) bool { return entry.Subresource == "" }) {
		s.addOwner(entry, reaching(fieldsOf(entry), paths...))
	}
	return s
}

// TakeOwners adds the owners that another release has saved for the paths. Of two that override one field, only the first
// has seen its owners, and the last has to restore them.
func (s Saved) TakeOwners(from Saved, paths ...Path) Saved {
	s.Owners = slices.Clone(s.Owners)
	for _, o := range from.Owners {
		s.addOwner(metav1.ManagedFieldsEntry{Manager: o.Manager, Operation: o.Operation, APIVersion: o.APIVersion}, reaching(decode(o.Fields), paths...))
	}
	return s
}

func (s *Saved) addOwner(entry metav1.ManagedFieldsEntry, fields *fieldpath.Set) {
	if fields.Empty() {
		return
	}
	i := slices.IndexFunc(s.Owners, func(o Owner) bool { return o.is(entry) })
	if i < 0 {
		i = len(s.Owners)
		s.Owners = append(s.Owners, Owner{Manager: entry.Manager, Operation: entry.Operation, APIVersion: entry.APIVersion})
	}
	s.Owners[i].Fields = encode(fields.Union(decode(s.Owners[i].Fields)))
}

// RestoreOwners is the metadata.managedFields that returns what we took to its former owners. Without it, their next
// server-side apply conflicts with us. It must go in a patch that changes none of those fields, or the API
// server makes them ours again. Fields that we added under one of the inherited paths, such as a new
// variable in spec.template, go to the manager that owned most of that path.
func (s Saved) RestoreOwners(obj *unstructured.Unstructured, inherited ...Path) Values {
	return s.restoreOwners(obj, inherited, nil)
}

// RestoreOwnersExcept is RestoreOwners for an object on which another release still overrides the paths. Those stay ours.
func (s Saved) RestoreOwnersExcept(obj *unstructured.Unstructured, held ...Path) Values {
	return s.restoreOwners(obj, nil, held)
}

func (s Saved) restoreOwners(obj *unstructured.Unstructured, inherited, held []Path) Values {
	ours, theirs := fieldpath.NewSet(), fieldpath.NewSet()
	var entries []metav1.ManagedFieldsEntry
	for _, entry := range obj.GetManagedFields() {
		if entry.Manager == change.Manager {
			kept := reaching(fieldsOf(entry), held...)
			if ours = ours.Union(fieldsOf(entry).Difference(kept)); kept.Empty() {
				continue
			}
			entry.FieldsV1 = metav1.NewFieldsV1(string(encode(kept)))
		}
		theirs = theirs.Union(fieldsOf(entry))
		entries = append(entries, entry)
	}

	added, mainOwner, most := under(ours, inherited...), -1, 0
	for i, owner := range s.Owners {
		added = added.Difference(decode(owner.Fields))
		if size := under(decode(owner.Fields), inherited...).Size(); size > most {
			mainOwner, most = i, size
		}
	}
	for i, owner := range s.Owners {
		had := decode(owner.Fields)
		// An apply can own a zero value, such as paused: false, that the object does not hold and so we do not own.
		returned := had.Intersection(ours).Union(under(had, s.absent(obj)...).Difference(theirs))
		if i == mainOwner {
			returned = returned.Union(added)
		}
		entries = owner.receive(entries, returned)
	}
	if len(entries) == 0 {
		return Values{}
	}
	var holder unstructured.Unstructured
	holder.SetManagedFields(entries)
	return Values{managedFields: managedFields.In(holder.Object)}
}

const managedFields Path = "/metadata/managedFields"

// absent lists the overridden fields that the user had not set, and that are unset again.
func (s Saved) absent(obj *unstructured.Unstructured) []Path {
	var paths []Path
	for path, field := range s.Fields {
		if field.Original == nil && path.In(obj.Object) == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

// Managers has, for each path, the first other manager that owns the field or anything under it. chosen may be nil, and else
// picks the managers to ask. It gets no FieldsV1.
func Managers(obj *unstructured.Unstructured, chosen func(metav1.ManagedFieldsEntry) bool, paths ...Path) map[Path]string {
	managers := map[Path]string{}
	for _, entry := range slices.Backward(entriesOf(obj, chosen)) {
		fields := fieldsOf(entry)
		for _, path := range paths {
			if !under(fields, path).Empty() {
				managers[path] = entry.Manager
			}
		}
	}
	return managers
}

// entriesOf converts only the chosen entries of other managers: their fields are most of an object.
func entriesOf(obj *unstructured.Unstructured, chosen func(metav1.ManagedFieldsEntry) bool) []metav1.ManagedFieldsEntry {
	all, _ := managedFields.In(obj.Object).([]any)
	kept := slices.DeleteFunc(slices.Clone(all), func(item any) bool {
		fields, _ := item.(map[string]any)
		text := func(key string) string {
			value, _ := fields[key].(string)
			return value
		}
		entry := metav1.ManagedFieldsEntry{Manager: text("manager"), Operation: metav1.ManagedFieldsOperationType(text("operation")), Subresource: text("subresource")}
		return entry.Manager == change.Manager || chosen != nil && !chosen(entry)
	})
	holder := unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"managedFields": kept}}}
	return holder.GetManagedFields()
}

// Ours reports whether we own the field at path or anything under it.
func Ours(obj *unstructured.Unstructured, path Path) bool {
	return slices.ContainsFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == change.Manager && !reaching(fieldsOf(entry), path).Empty()
	})
}

// Unowned reports whether the object's fields have owners, and the one at path has none.
func Unowned(obj *unstructured.Unstructured, path Path) bool {
	entries := obj.GetManagedFields()
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return !reaching(fieldsOf(entry), path).Empty()
	})
}

func (o Owner) is(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == o.Manager && entry.Operation == o.Operation && entry.APIVersion == o.APIVersion &&
		entry.Subresource == ""
}

func (o Owner) receive(entries []metav1.ManagedFieldsEntry, returned *fieldpath.Set) []metav1.ManagedFieldsEntry {
	if returned.Empty() {
		return entries
	}
	i := slices.IndexFunc(entries, o.is)
	if i < 0 { // the API server drops a manager that has lost its last field
		i = len(entries)
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: o.Manager, Operation: o.Operation, APIVersion: o.APIVersion, FieldsType: "FieldsV1",
		})
	}
	entries[i].FieldsV1 = metav1.NewFieldsV1(string(encode(fieldsOf(entries[i]).Union(returned))))
	return entries
}

// under is the part of a set at and below the paths.
func under(set *fieldpath.Set, paths ...Path) *fieldpath.Set {
	roots := fieldpath.NewSet()
	for _, path := range paths {
		roots.Insert(path.elements())
	}
	return set.Difference(set.RecursiveDifference(roots))
}

// reaching is the part of a set that a write to the paths can take: what is under them, and a map above them that is
// owned as a whole, such as a Service's selector.
func reaching(set *fieldpath.Set, paths ...Path) *fieldpath.Set {
	above := fieldpath.NewSet()
	for _, path := range paths {
		for elements := path.elements(); len(elements) > 1; {
			elements = elements[:len(elements)-1]
			above.Insert(elements)
		}
	}
	return under(set, paths...).Union(set.Leaves().Intersection(above))
}

func (p Path) elements() fieldpath.Path {
	var elements fieldpath.Path
	for _, key := range p.Keys() {
		elements = append(elements, fieldpath.PathElement{FieldName: &key})
	}
	return elements
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	if entry.FieldsV1 == nil {
		return fieldpath.NewSet()
	}
	return decode(entry.FieldsV1.GetRawBytes())
}

// decode takes a set that cannot be read for an empty one: the API server drops such entries too.
func decode(raw []byte) *fieldpath.Set {
	set := fieldpath.NewSet()
	if len(raw) == 0 || set.FromJSON(bytes.NewReader(raw)) != nil {
		return fieldpath.NewSet()
	}
	return set
}

func encode(set *fieldpath.Set) []byte {
	raw, _ := set.ToJSON() // it writes to memory, and every element came from JSON
	return raw
}
