package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/wait"
)

// writer makes a job's writes. It never repeats one: after any failure the loop observes and decides again,
// which also settles whether a write whose answer was lost has been applied.
type writer struct {
	*runner
	clock *progressClock
	// retries counts the failures of the write that failing names. It starts anew when the job goes on to something else.
	retries *wait.Backoff
	failing writeKey
	// conflict is set if the last write met a newer object, and conflicts counts such writes in a row.
	conflict  *conflict
	conflicts int
	lastLine  string
}

type conflict struct {
	name, resourceVersion string
	at                    time.Time
	err                   error
}

const (
	// watchLag is how long the watch gets to bring the newer object after a conflict, before we list it.
	watchLag = 200 * time.Millisecond
	// conflictsPerList is how many conflicts in a row show that the watch cannot keep up with a busy controller.
	conflictsPerList = 4
)

var errUndone = errors.New("the API server undoes the change, as a mutating admission policy or webhook would; " +
	"exempt this object from that, or end the release with abandon")

func (r *runner) newWriter(clock *progressClock) *writer {
	return &writer{runner: r, clock: clock, retries: r.retries.Backoff()}
}

// write tries a decision's write once. fresh means that o comes from lists made just now.
func (w *writer) write(ctx context.Context, o release.Observation, d release.Decision, fresh bool) error {
	c, _ := changeOf(o, d)
	asked := time.Now()
	if err := w.access.result(); err != nil {
		return err
	}
	if err := w.checkLaterTrial(d); err != nil {
		return err
	}
	if err := provideConfig(ctx, w.runner, o, release.Claims(d) || w.session.Stopping()); err != nil {
		return err
	}
	w.clock.exclude(asked)
	if last := w.conflict; last != nil && last.name == c.Name && last.resourceVersion == c.ResourceVersion {
		if time.Since(last.at) < watchLag {
			return w.cache.Await(ctx, watchLag/4)
		}
		return w.backOff(ctx, d, c, w.retries.RetryConflict, last.err)
	}

	// Where a write may leave the status out of its precondition, tries alternate between that and the resourceVersion, because
	// the API server answers a failed test in a JSON patch as it does an invalid value. A write that moves pods to the new
	// version, and was decided on watches alone, begins with the resourceVersion: a conflict is the only sign of a watch that has fallen silent.
	own, _ := d.Action.(release.WriteWorkload)
	if strictFirst := d.Advancing && !fresh && !own.AddsNoPod; strictFirst == (w.conflicts%2 == 0) {
		c.DespiteStatus = nil
	}
	err := w.send(forWrite(ctx, w.runner), d, c)
	if metNewerObject(c, err) {
		w.conflict = &conflict{c.Name, c.ResourceVersion, time.Now(), err}
		if w.conflicts++; w.conflicts%conflictsPerList == 0 {
			return w.cache.Refresh(ctx, c.Resource)
		}
		return nil
	}
	w.session.Wrote(o, d, time.Now())
	if err != nil {
		if denies(err) {
			err = w.denied(ctx, c, err)
		}
		return w.backOff(ctx, d, c, w.retries.Retry, err)
	}
	w.retries.Reset()
	w.conflict, w.conflicts = nil, 0
	if c.Says != w.lastLine { // a budget is rewritten several times on the way to one batch
		w.lastLine = c.Says
		w.console.Info(c.Says)
	}
	if event := release.Event(o, d); event != nil {
		w.createEvent(ctx, event)
	}
	return nil
}

func metNewerObject(c change.Change, err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.IsNotFound(err) && c.Verb == change.Patch || apierrors.IsInvalid(err) && c.DespiteStatus != nil
}

// backOff waits after a failed write, unless retry gives up, and lists its object again.
func (w *writer) backOff(ctx context.Context, d release.Decision, c change.Change, retry func(context.Context, error) error, err error) error {
	defer w.clock.exclude(time.Now())
	w.conflict = nil
	if key := keyOf(d); key != w.failing {
		w.failing = key
		w.retries.Reset()
	}
	if err := retry(ctx, err); err != nil {
		return fmt.Errorf("cannot %s: %w", c.Says, err)
	}
	return w.cache.Refresh(ctx, c.Resource)
}

func (w *writer) send(ctx context.Context, d release.Decision, c change.Change) (err error) {
	client, answer := w.client(c.Resource), &unstructured.Unstructured{}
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
		w.cache.Deleted(c.UID)
		return nil
	case change.Create:
		answer, err = client.Create(ctx, &unstructured.Unstructured{Object: c.Body}, metav1.CreateOptions{FieldManager: change.Manager})
	case change.Patch:
		patchType, body := encodePatch(c)
		answer, err = client.Patch(ctx, c.Name, patchType, body, metav1.PatchOptions{FieldManager: change.Manager})
	}
	if err != nil {
		return err
	}
	w.warnDropped(c.Resource.Resource+"/"+c.Name, dropped("spec", c.Body["spec"], answer.Object["spec"], zeros))
	if c.Verb == change.Patch && answer.GetResourceVersion() == c.ResourceVersion {
		return wait.Permanent(errUndone)
	}
	w.session.Admission.Stored(d, answer)
	return w.cache.Written(c.Resource, answer)
}
