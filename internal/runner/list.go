package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/wait"
	"github.com/org/batch-release-action/internal/workload"
)

// listLimit is how long list tries again. Someone is waiting for its answer, and it has nothing to leave half done.
const listLimit = 10 * time.Second

var errNoSuchKind = errors.New("the cluster has no such kind")

// lister finds the open releases of a namespace, or of all where that is empty.
type lister struct {
	cluster   *cluster.Cluster
	namespace string
	retries   *wait.RetryPolicy
}

// kindListing is the open releases of one kind, or why they are not known.
type kindListing struct {
	kind  *workload.Kind
	found []release.Listing
	err   error
}

// List carries out the list command. A cluster that fails does not keep the others' releases from being shown.
func List(ctx context.Context, clusters []Connection, allNamespaces bool, console report.Console) report.Report {
	parts := make([]report.Report, len(clusters))
	var group sync.WaitGroup
	for i, c := range clusters {
		group.Go(func() {
			defer utilruntime.HandleCrash()
			if parts[i] = (report.Report{Command: string(release.List), Context: c.Context}); c.Err != nil {
				parts[i].Result, parts[i].Message = outcome.Of(c.Err), c.Err.Error()
			} else {
				parts[i] = listIn(ctx, c.Cluster, allNamespaces, console)
			}
		})
	}
	group.Wait()
	if len(parts) == 1 {
		return parts[0]
	}
	whole := report.Report{Command: string(release.List), Result: outcome.OK}
	var lines []string
	for _, part := range parts {
		if part.Result.ExitCode() > whole.Result.ExitCode() {
			whole.Result = part.Result
		}
		whole.Listed, lines = append(whole.Listed, part.Listed...), append(lines, report.About(part.Context, "", part.Message))
	}
	whole.Message = strings.Join(lines, "\n")
	return whole
}

func listIn(ctx context.Context, c *cluster.Cluster, allNamespaces bool, console report.Console) report.Report {
	l := lister{cluster: c, namespace: c.Namespace, retries: &wait.RetryPolicy{Limit: listLimit}}
	if allNamespaces {
		l.namespace = metav1.NamespaceAll
	}
	listings := make([]kindListing, len(workload.Kinds()))
	var group sync.WaitGroup
	for i, kind := range workload.Kinds() {
		group.Go(func() {
			defer utilruntime.HandleCrash()
			found, err := l.releases(ctx, kind)
			listings[i] = kindListing{kind, found, c.Explain(err)}
		})
	}
	group.Wait()
	r := listReport(listings, l.namespace, console)
	r.Context, r.Server = c.Context, c.Host()
	for i := range r.Listed {
		r.Listed[i].Context = c.Context
	}
	if ctx.Err() != nil {
		r.Result, r.Message = outcome.Error, "stopped by a signal, so the list is not complete; run it again"
	}
	return r
}

func (l lister) releases(ctx context.Context, kind *workload.Kind) (found []release.Listing, err error) {
	var lost []*unstructured.Unstructured
	err = l.retries.DoUnlessForbidden(ctx, func() error {
		found, lost = nil, nil
		return l.eachWithRecord(ctx, kind.Resource, l.namespace, func(object *unstructured.Unstructured) {
			if listing := release.Listed(kind, object, nil, time.Now()); listing.Lost {
				lost = append(lost, object)
			} else if listing.Target != nil {
				found = append(found, listing)
			}
		})
	})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !l.served(ctx, kind) {
		return nil, errNoSuchKind
	}
	if err != nil || len(lost) == 0 {
		return found, err
	}
	history := l.historyOf(ctx, kind, lost)
	for _, object := range lost {
		if listing := release.Listed(kind, object, history[object.GetUID()], time.Now()); listing.Target != nil {
			found = append(found, listing)
		}
	}
	return found, nil
}

// historyOf has the copies of the record that kubectl rollout undo leaves only in a ReplicaSet, by their workload.
// The right to list them is optional: without it, those workloads stay unknown.
func (l lister) historyOf(ctx context.Context, kind *workload.Kind, owners []*unstructured.Unstructured) map[types.UID][]*unstructured.Unstructured {
	history, namespaces := map[types.UID][]*unstructured.Unstructured{}, map[string]bool{}
	for _, owner := range owners {
		history[owner.GetUID()], namespaces[owner.GetNamespace()] = nil, true
	}
	for namespace := range namespaces {
		if !kind.HasPods() {
			break
		}
		_ = l.retries.DoUnlessForbidden(ctx, func() error {
			return l.eachWithRecord(ctx, kind.HistoryResource(), namespace, func(object *unstructured.Unstructured) {
				if owner := metav1.GetControllerOf(object); owner != nil {
					if known, wanted := history[owner.UID]; wanted {
						history[owner.UID] = append(known, object)
					}
				}
			})
		})
	}
	return history
}

// served is asked after a denial, because the API server denies a kind before it looks whether it has one.
func (l lister) served(ctx context.Context, kind *workload.Kind) bool {
	_, err := l.cluster.Resolve(ctx, kind.Resource.GroupVersion().String(), kind.Name)
	return err == nil || outcome.Of(err) != outcome.Refused
}

// eachMetadata reads metadata alone, a page at a time.
func (l lister) eachMetadata(ctx context.Context, resource schema.GroupVersionResource, namespace, selector string, visit func(*metav1.PartialObjectMetadata)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return l.cluster.Metadata.Resource(resource).Namespace(namespace).List(ctx, options)
	})
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		visit(item.(*metav1.PartialObjectMetadata))
		return nil
	})
}

// eachWithRecord does not select by the record's label, because a workload that has lost the label may still be held.
func (l lister) eachWithRecord(ctx context.Context, resource schema.GroupVersionResource, namespace string, visit func(*unstructured.Unstructured)) error {
	return l.eachMetadata(ctx, resource, namespace, "", func(full *metav1.PartialObjectMetadata) {
		text, digest := full.Annotations[record.Annotation], full.Labels[record.DigestLabel]
		if text != "" || digest != "" {
			object := &unstructured.Unstructured{}
			object.SetNamespace(full.Namespace)
			object.SetName(full.Name)
			object.SetUID(full.UID)
			object.SetOwnerReferences(full.OwnerReferences)
			object.SetLabels(map[string]string{record.DigestLabel: digest})
			object.SetAnnotations(map[string]string{record.Annotation: text})
			visit(object)
		}
	})
}

// listReport is ok only where a kind was read, and every other one is absent or denied.
func listReport(listings []kindListing, namespace string, console report.Console) report.Report {
	r := report.Report{Command: string(release.List), Result: outcome.OK, Namespace: namespace}
	where, role := "namespace "+namespace, "Role"
	if namespace == metav1.NamespaceAll {
		where, role = "all namespaces", "ClusterRole"
	}
	var read, denied []string
	var failure error
	var unknown int
	for _, listing := range listings {
		switch resource := listing.kind.Resource.GroupResource().String(); {
		case errors.Is(listing.err, errNoSuchKind):
		case apierrors.IsForbidden(listing.err) && !listing.kind.HasPods(): // it only follows, so its release shows on another workload
		case apierrors.IsForbidden(listing.err) && !cluster.Anonymous(listing.err):
			denied = append(denied, resource)
		case listing.err != nil:
			failure = cmp.Or(failure, fmt.Errorf("cannot list %s in %s: %w", resource, where, listing.err))
		default:
			read = append(read, resource)
		}
		for _, found := range listing.found {
			if r.Listed = append(r.Listed, *found.Target); found.Warning != "" {
				console.Warn(found.Warning)
				unknown++
			}
		}
	}
	slices.SortFunc(r.Listed, func(a, b report.Target) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})

	switch open := len(r.Listed) - unknown; {
	case failure != nil:
		r.Result, r.Message = outcome.Error, failure.Error()
		return r
	case len(read)+len(denied) == 0:
		r.Result, r.Message = outcome.Error, "the server has no kind of workload; check that it is a Kubernetes API server"
		return r
	case len(read) == 0:
		r.Result, r.Message = outcome.Error, fmt.Sprintf("these credentials may list no kind of workload in %s; give them a %s with list on any of %s, without resourceNames",
			where, role, strings.Join(denied, ", "))
		return r
	case open == 1:
		r.Message = "1 open release in " + where
	default:
		r.Message = fmt.Sprintf("%d open releases in %s", open, where)
	}
	if unknown > 0 {
		r.Message += fmt.Sprintf(", and %d unknown", unknown)
	}
	if len(denied) > 0 {
		r.Message += "; skipped " + strings.Join(denied, ", ") + ", which these credentials may not list"
	}
	return r
}
