package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/outcome"
)

// Set is the objects of a manifest that its template refers to.
type Set struct {
	Objects []Object
	// Included is the input include-config. Without it the set has only ConfigMaps, and serves only for warnings.
	Included bool
	// Optional has what any target in the namespace runs without if it is absent, each with the uid of the first such target.
	Optional map[Ref]string
}

// Kinds are those of the included objects.
func (s Set) Kinds() (kinds []Kind) {
	for _, o := range s.Objects {
		if s.Included && !slices.Contains(kinds, o.Kind) {
			kinds = append(kinds, o.Kind)
		}
	}
	return kinds
}

// Found has the objects that have been read. One that does not exist is nil.
type Found map[Ref]*Object

// Workload is what a choice needs to know of the workload.
type Workload struct {
	// Stable and New are of the release's templates. Before a release, Stable is of the live one, and New is empty.
	Stable, New Uses
	UID         string
}

// Choice is the object that a template refers to in place of one from the manifest.
type Choice struct {
	// From is the name in the manifest.
	From Ref
	// Object is what has to exist, and Live what does, or nil.
	Object Object
	Live   *Object
}

// Choose decides for each object. Where it returns objects to read, add those to found and ask again.
func (s Set) Choose(w Workload, found Found) (choices []Choice, toRead []Ref) {
	for _, o := range s.Objects {
		needed := append(w.copiesOf(o.Ref), o.Ref)
		if needed = found.Lacks(needed...); len(needed) == 0 {
			choice := Choice{From: o.Ref, Object: choose(o, w, found, s.Optional[o.Ref])}
			choice.Live, needed = found[choice.Object.Ref], found.Lacks(choice.Object.Ref)
			choices = append(choices, choice)
		}
		toRead = append(toRead, needed...)
	}
	return choices, toRead
}

// Lacks leaves out what has been read, and the zero Ref.
func (f Found) Lacks(refs ...Ref) []Ref {
	return slices.DeleteFunc(refs, func(ref Ref) bool {
		_, read := f[ref]
		return read || ref.Name == ""
	})
}

// copiesOf are the objects in use whose names could be those of the original's copies.
func (w Workload) copiesOf(original Ref) []Ref {
	return slices.DeleteFunc(append(w.New.Sorted(), w.Stable.Sorted()...), func(ref Ref) bool {
		return ref.Kind != original.Kind || !ref.LooksCopied() || ourHash.ReplaceAllString(ref.Name, "") != shorten(original.Name)
	})
}

// choose takes the uid of a workload to which the object is optional, if another target has told of one.
func choose(o Object, w Workload, found Found, optionalTo string) Object {
	// A copy that is in use stays, whatever has become of the original: the same content is no change.
	copies := w.copiesOf(o.Ref)
	for _, ref := range copies {
		if live := found[ref]; live != nil && !live.deleting && live.Annotations[copyOf] == o.Name && live.SameContent(o) {
			return o.copyAs(ref.Name)
		}
	}
	switch live := found[o.Ref]; {
	case o.filledByOthers() && len(copies) == 0:
	case live != nil && (live.deleting || !live.SameContent(o)):
		return o.copyAs(o.copyName(live.uid)) // only those who may read a Secret know its uid
	case live == nil && (optionalTo != "" || w.Stable.Has(o.Ref) && !w.Stable[o.Ref]):
		return o.copyAs(o.copyName(cmp.Or(optionalTo, w.UID))) // the stable pods run without it, and would all get it at once
	case kustomizeHash.MatchString(o.Name): // such a name is for one content too, so what we create under it can go as a copy does
		o.Annotations = with(o.Annotations, copyOf, o.Name)
	}
	return o
}

// copyAs keeps the labels, which policies ask for. Annotations stay behind: they tell other tools to track, replicate or delete the original.
func (o Object) copyAs(name string) Object {
	o.Labels, o.Annotations = with(o.Labels, "app.kubernetes.io/managed-by", change.Manager), map[string]string{copyOf: o.Name}
	o.Name, o.Immutable = name, true
	return o
}

func with(values map[string]string, key, value string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, values)
	changed[key] = value
	return changed
}

// Names is for Rename.
func Names(choices []Choice) map[Ref]string {
	names := map[Ref]string{}
	for _, c := range choices {
		names[c.From] = c.Object.Name
	}
	return names
}

// Check refuses a live object that cannot serve.
func (c Choice) Check() error {
	switch {
	case c.Live == nil:
	case c.Live.deleting:
		return outcome.Refusef("%s is being deleted, and the new version needs it; remove its finalizers, or wait until it is gone, then run this job again", c.Object.Ref)
	case c.Live.SameContent(c.Object), c.Object.Ref == c.From && c.Object.filledByOthers():
	case c.Object.Ref == c.From:
		return outcome.Refusef("%s has got other content than the manifest's while this job ran; run the job again", c.From)
	default:
		return outcome.Refusef("%s has the name of our copy of %s, and other content; delete it once nothing uses it, then run this job again", c.Object.Ref, c.From)
	}
	return nil
}

// Warnings tell of an object whose keys the user may have meant to remove.
func (c Choice) Warnings() []string {
	if c.Live == nil || c.Live.SameContent(c.Object) || c.Object.Type == string(corev1.SecretTypeServiceAccountToken) {
		return nil
	}
	return []string{fmt.Sprintf("%s is empty in the manifest, like one that a controller fills, so the pods get the cluster's content; to drop that, give it one key of your own", c.From)}
}

// Write makes the object exist, and keeps other jobs from deleting it. It is nil where both are so already.
func (c Choice) Write(claim Claim) *change.Change {
	o := c.Object
	write := &change.Change{Verb: change.Create, Resource: o.Kind.Resource(), Name: o.Name, Says: "create " + o.String()}
	switch {
	case c.Live == nil:
		if o.Annotations[copyOf] != "" {
			o.Labels, o.Annotations = with(o.Labels, claim.Label(), "true"), with(o.Annotations, claim.key(), claim.text())
		}
		if write.Body = o.body(); o.Ref != c.From {
			write.Says += fmt.Sprintf(", with the manifest's content for %s", c.From)
		}
		return write
	case c.Live.Annotations[copyOf] == "" || claim.standsOn(*c.Live):
		return nil
	}
	write.Verb, write.Says = change.Patch, fmt.Sprintf("keep %s for release %s", o.Ref, claim.Release)
	write.Body = map[string]any{"metadata": map[string]any{
		"labels": map[string]any{claim.Label(): "true"}, "annotations": map[string]any{claim.key(): claim.text()},
	}}
	return write
}

// Stays reports whether the write creates an object that becomes the user's own, and that no job of ours deletes.
func (c Choice) Stays() bool { return c.Live == nil && c.Object.Annotations[copyOf] == "" }

// LeftOut warns, without include-config, of the ConfigMaps that are not in the cluster as the manifest has them.
// found lacks those that could not be read.
func (s Set) LeftOut(stable, next Uses, found Found) (warnings []string) {
	const remedy = "apply it first, or release it with include-config"
	for _, o := range s.Objects {
		switch live, read := found[o.Ref]; {
		case read && live == nil && next[o.Ref]:
			warnings = append(warnings, fmt.Sprintf("the new pods need %s, which is in the manifest and not in the cluster; %s", o.Ref, remedy))
		case !read && next[o.Ref] && !stable.Has(o.Ref):
			warnings = append(warnings, fmt.Sprintf("only the new pods need %s, which is in the manifest, and this job could not read it in the cluster; if it is not there, %s", o.Ref, remedy))
		case live != nil && !o.filledByOthers() && !live.SameContent(o):
			warnings = append(warnings, fmt.Sprintf("%s has other content in the manifest than in the cluster, and the new pods get the cluster's; to release the manifest's, add include-config", o.Ref))
		}
	}
	return warnings
}
