package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/org/batch-release-action/internal/config"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/workload"
)

const (
	// trimLimit is how long the controller gets to trim the history after a release, and deleteLimit the whole deletion of copies.
	trimLimit   = 2 * time.Second
	deleteLimit = 30 * time.Second
	// usersPerPage bounds memory.
	usersPerPage = 100
)

// finishConfig adds the changes of configuration to a job's result, and then deletes the copies that nothing needs.
// A copy that stays does no harm, so a failure is a warning, and a later job tries again.
func finishConfig(ctx context.Context, r *runner, result *report.Report) {
	if r.observation == nil {
		return
	}
	if len(result.Changes) > 0 {
		result.Changes = append(result.Changes, configChanges(ctx, r)...)
	}
	included, claim := r.request.Version.Config.Kinds(), release.ConfigClaim(*r.observation, r.session)
	readsOnly := r.request.Command == release.Plan || r.request.Command == release.Status
	green := result.Result == outcome.OK || result.Result == outcome.Unchanged
	// A target has no result of its own where another has failed.
	r.config.lostRace = r.config.wrote && !claim.Open && (result.Result == outcome.Refused || result.Result == "")
	if readsOnly || !green && !r.config.lostRace || claim.Open && len(included) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, deleteLimit)
	defer cancel()
	if err := deleteUnused(ctx, r, claim); err != nil {
		r.console.Warn(fmt.Sprintf("old copies of configuration stay until a later release: %v", r.cluster.Explain(err)))
	}
}

// searching lets one runner of a process at a time search the namespace. That bounds memory, and the others often find
// that a copy which they shared is gone by their turn.
var searching = semaphore.NewWeighted(1)

// deleteUnused reads the copies first, and what could use them afterwards. config.Claim says why.
func deleteUnused(ctx context.Context, r *runner, claim config.Claim) error {
	unused, err := listCopies(ctx, r, claim)
	if len(unused) == 0 {
		return err
	}
	own := awaitTrimmed(ctx, r)
	if len(withoutOwn(unused, own)) == 0 {
		return nil
	}
	if err := searching.Acquire(ctx, 1); err != nil {
		return err
	}
	defer searching.Release(1)
	if unused, err = listCopies(ctx, r, claim); err != nil {
		return err
	}
	unused = withoutOwn(unused, own)
	for _, resource := range config.Users(own.Ref.Kind.Resource) {
		if unused, err = withoutUsed(ctx, r, unused, resource); err != nil {
			return fmt.Errorf("cannot list %s, which may use them: %w", resource.Resource, err)
		}
	}
	for _, unneeded := range unused {
		c := unneeded.Deletion()
		err := r.retries.DoUnlessForbidden(ctx, func() error {
			err := r.client(c.Resource).Delete(ctx, c.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &c.UID, ResourceVersion: &c.ResourceVersion}})
			if err == nil {
				r.console.Info(c.Says)
			} else if apierrors.IsNotFound(err) || apierrors.IsConflict(err) { // another job has deleted it, or claimed it
				return nil
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot delete %s/%s: %s", c.Resource.Resource, c.Name, config.Object{Ref: config.Ref{Kind: unneeded.Kind}}.Reason(err.Error()))
		}
	}
	return nil
}

// listCopies has those that the workload has ever used. It reads their metadata alone.
func listCopies(ctx context.Context, r *runner, claim config.Claim) (copies config.Unused, _ error) {
	for _, kind := range []config.Kind{config.ConfigMap, config.Secret} {
		included := slices.Contains(r.request.Version.Config.Kinds(), kind)
		if !included && !slices.Contains(r.config.copied, kind) {
			continue
		}
		err := r.retries.DoUnlessForbidden(ctx, func() error {
			list, err := r.cluster.Metadata.Resource(kind.Resource()).Namespace(r.cluster.Namespace).List(ctx, metav1.ListOptions{LabelSelector: claim.Label()})
			for i := 0; err == nil && i < len(list.Items); i++ {
				copies = append(copies, config.NewCopy(kind, list.Items[i].ObjectMeta))
			}
			return err
		})
		if err != nil && (included || !apierrors.IsForbidden(err)) { // credentials that only roll back may do without that right
			return nil, fmt.Errorf("cannot list %s: %w", kind.Resource().Resource, err)
		}
	}
	if r.config.lostRace {
		copies.Withdraw(claim.Release)
	}
	return copies.Deletable(config.Users(r.request.Workload.Kind.Resource)), nil
}

// awaitTrimmed is the workload once its controller has deleted old revisions, or has had time to.
func awaitTrimmed(ctx context.Context, r *runner) workload.Workload {
	o := *r.observation
	for until := time.Now().Add(trimLimit); !release.HistoryIsTrimmed(o) && time.Now().Before(until) && r.cache.Await(ctx, tick) == nil; {
		if newer, err := r.read(); err == nil {
			o = newer
		}
	}
	return o.Workload()
}

// withoutOwn leaves out what the workload and its history keep. That takes no request, and is mostly all.
func withoutOwn(unused config.Unused, w workload.Workload) config.Unused {
	for _, revision := range w.History() {
		unused = unused.Without(w.Ref.Kind.HistoryResource(), revision)
	}
	return unused.Without(w.Ref.Kind.Resource, w.Object)
}

func withoutUsed(ctx context.Context, r *runner, unused config.Unused, resource schema.GroupVersionResource) (config.Unused, error) {
	for token := ""; len(unused) > 0; {
		var page *unstructured.UnstructuredList
		if err := r.retries.DoUnlessForbidden(ctx, func() (err error) {
			page, err = r.client(resource).List(ctx, metav1.ListOptions{Limit: usersPerPage, Continue: token})
			return err
		}); err != nil {
			return nil, err
		}
		for i := range page.Items {
			unused = unused.Without(resource, &page.Items[i])
		}
		if token = page.GetContinue(); token == "" {
			break
		}
	}
	return unused, nil
}
