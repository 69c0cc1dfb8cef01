package release

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/wait"
	"github.com/org/batch-release-action/internal/workload"
)

// writer makes a job's writes. It never repeats one: after any failure the loop observes and decides again,
// which also settles whether a write whose answer was lost has been applied.
type writer struct {
	*job
	clock *progressClock
	// streak is the failures of one write, which failing names. It ends when the job moves on, as after a lost answer.
	streak  *wait.Streak
	failing string
	// rejected is the last write that met a newer object, and conflicts counts such writes in a row.
	rejected  rejection
	conflicts int
	said      string
}

type rejection struct {
	name, resourceVersion string
	at                    time.Time
	err                   error
}

const (
	// watchLag is how long the watch gets to bring the newer object before we read it.
	watchLag = 200 * time.Millisecond
	// outrun is how many conflicts in a row show that the watch cannot keep up with a busy controller.
	outrun = 4
)

func (j *job) newWriter(clock *progressClock) *writer {
	return &writer{job: j, clock: clock, streak: j.patience.Streak()}
}

func (w *writer) write(ctx context.Context, s step, fresh bool) error {
	c := *s.Change
	asked := time.Now()
	if err := w.authorized(); err != nil {
		return err
	}
	w.clock.excuse(asked)
	if last := w.rejected; last.err != nil && last.name == c.Name && last.resourceVersion == c.ResourceVersion {
		if time.Since(last.at) < watchLag {
			return w.mirror.Await(ctx, watchLag/4)
		}
		return w.recover(ctx, c, last.err)
	}

	// A step forward that rests on watches alone insists on the status too until it has met a conflict, which shows up a silent watch.
	// Tries then alternate, because the API server answers a failed test of a JSON patch as it does an invalid value.
	if insists := s.drives && !fresh; insists == (w.conflicts%2 == 0) {
		c.DespiteStatus = nil
	}
	err := w.send(ctx, c)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && c.Verb == change.Patch ||
		apierrors.IsInvalid(err) && c.DespiteStatus != nil {
		w.rejected = rejection{c.Name, c.ResourceVersion, time.Now(), apierrors.NewConflict(c.Resource.GroupResource(), c.Name, err)}
		if w.conflicts++; w.conflicts%outrun == 0 {
			return w.mirror.Refresh(ctx, c.Resource)
		}
		return nil
	}
	w.wrote = true
	if s.written == nil && w.world.record.open() != nil {
		w.memory.made = &w.world.release
	}
	if s.steers {
		w.memory.steered = time.Now()
	}
	if err != nil {
		return w.recover(ctx, c, err)
	}
	w.streak.End()
	w.rejected, w.conflicts = rejection{}, 0
	if c.Says != w.said { // a budget is rewritten several times on the way to one batch
		w.said = c.Says
		w.console.Info(c.Says)
	}
	w.announce(ctx, s.written)
	return nil
}

// recover waits, and reads the object again.
func (w *writer) recover(ctx context.Context, c change.Change, err error) error {
	defer w.clock.excuse(time.Now())
	if w.rejected = (rejection{}); w.failing != c.Says {
		w.failing = c.Says
		w.streak.End()
	}
	if err := w.streak.Endure(ctx, err); err != nil {
		return fmt.Errorf("cannot %s: %w", c.Says, err)
	}
	return w.mirror.Refresh(ctx, c.Resource)
}

// errUndone is a write that was taken and changed nothing. As a bad request, it is not tried again.
var errUndone = apierrors.NewBadRequest("the API server undoes the change, as a mutating admission policy or webhook would; " +
	"exempt this object from that, or end the release with abandon")

func (j *job) send(ctx context.Context, c change.Change) (err error) {
	client, answer := j.client(c.Resource), &unstructured.Unstructured{}
	switch c.Verb {
	case change.Delete:
		only := metav1.NewUIDPreconditions(string(c.UID))
		if c.ResourceVersion != "" {
			only.ResourceVersion = &c.ResourceVersion
		}
		err = client.Delete(ctx, c.Name, metav1.DeleteOptions{Preconditions: only, PropagationPolicy: new(metav1.DeletePropagationBackground)})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		j.mirror.Deleted(c.UID)
		return nil
	case change.Create:
		answer, err = client.Create(ctx, &unstructured.Unstructured{Object: c.Body}, metav1.CreateOptions{FieldManager: change.Manager})
	case change.Patch:
		patchType, body := patchOf(c)
		answer, err = client.Patch(ctx, c.Name, patchType, body, metav1.PatchOptions{FieldManager: change.Manager})
	}
	if err != nil {
		return err
	}
	j.warnDropped(c.Resource.Resource+"/"+c.Name, dropped("spec", c.Body["spec"], answer.Object["spec"], zeros))
	if c.Verb == change.Patch && answer.GetResourceVersion() == c.ResourceVersion {
		return errUndone
	}
	return j.mirror.Written(c.Resource, answer)
}

// patchOf encodes a patch with its precondition. It holds nothing that JSON lacks.
func patchOf(c change.Change) (types.PatchType, []byte) {
	if c.DespiteStatus != nil {
		body, _ := json.Marshal(c.DespiteStatus)
		return types.JSONPatchType, body
	}
	patch := unstructured.Unstructured{Object: c.Body}
	patch.SetResourceVersion(c.ResourceVersion)
	body, _ := json.Marshal(patch.Object)
	return types.MergePatchType, body
}

// offer has the API server validate and default a template, in a dry run. Only then can it be compared with the live one.
func (j *job) offer(ctx context.Context, asked workload.Template) error {
	ref := j.request.Workload
	body, _ := json.Marshal([]map[string]any{{"op": "replace", "path": workload.TemplatePath, "value": asked}}) // it came from JSON
	var answer *unstructured.Unstructured
	err := j.patience.Retry(ctx, func() (err error) {
		answer, err = j.client(ref.Kind.Resource).Patch(ctx, ref.Name, types.JSONPatchType, body,
			metav1.PatchOptions{FieldManager: change.Manager, DryRun: []string{metav1.DryRunAll}})
		return err
	})
	switch {
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		input := "image"
		if j.request.Version.Template != nil {
			input = "manifest"
		}
		return outcome.Faults{{Path: input, Problem: "the API server rejects the new pod template: " + withoutValues(err), Remedy: "correct it"}}
	case err != nil:
		return fmt.Errorf("cannot try the new template on %s: %w", ref, err)
	}
	j.memory.offer = offer{asked: asked.Digest(), template: workload.TemplateOf(answer)}
	j.warnDropped(ref.String(), droppedFrom(asked, j.memory.offer.template))
	return nil
}

// withoutValues cuts the object out of the API server's complaint about a patch: a template's variables can be secrets.
func withoutValues(err error) string {
	text := err.Error()
	if from, to := strings.Index(text, `"{`), strings.LastIndex(text, `}"`); from >= 0 && to > from {
		return text[:from] + "(the object)" + text[to+2:]
	}
	return text
}
