package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/wait"
	"github.com/org/batch-release-action/internal/workload"
)

// labelled is the workloads of a namespace whose own labels match a selector.
type labelled struct {
	refs []workload.Ref
	// denied are the resources that the credentials may not list.
	denied []string
	err    error
}

// findLabelled leaves out a workload that a controller owns, such as a canary or an operator's, and one that keep rejects.
func findLabelled(ctx context.Context, c *cluster.Cluster, selector string, keep func(*metav1.PartialObjectMetadata) bool) (all labelled) {
	l := lister{cluster: c, namespace: c.Namespace, retries: &wait.RetryPolicy{Limit: listLimit}}
	found := make([]labelled, len(workload.Kinds()))
	var group sync.WaitGroup
	for i, kind := range workload.Kinds() {
		group.Go(func() {
			defer utilruntime.HandleCrash()
			err := l.retries.DoUnlessForbidden(ctx, func() error {
				found[i].refs = nil
				return l.eachMetadata(ctx, kind.Resource, c.Namespace, selector, func(object *metav1.PartialObjectMetadata) {
					if len(object.OwnerReferences) == 0 && object.DeletionTimestamp == nil && keep(object) {
						found[i].refs = append(found[i].refs, workload.Ref{Kind: kind, Name: object.Name})
					}
				})
			})
			switch resource := kind.Resource.GroupResource().String(); {
			case err == nil, apierrors.IsNotFound(err):
			case !apierrors.IsForbidden(err) || cluster.Anonymous(err):
				found[i].err = fmt.Errorf("cannot list %s: %w", resource, c.Explain(err))
			case kind.Native() || l.served(ctx, kind):
				found[i].denied = []string{resource}
			}
		})
	}
	group.Wait()
	for _, f := range found {
		all = labelled{append(all.refs, f.refs...), append(all.denied, f.denied...), cmp.Or(all.err, f.err)}
	}
	return all
}

func selectWorkloads(ctx context.Context, c *cluster.Cluster, selector string, console report.Console) ([]workload.Ref, error) {
	found := findLabelled(ctx, c, selector, func(*metav1.PartialObjectMetadata) bool { return true })
	const remedy = "batch-release role --selector prints a Role that may"
	switch denied := strings.Join(found.denied, ", "); {
	case found.err != nil:
		return nil, found.err
	case len(found.refs) == 0 && denied != "":
		return nil, errors.New("the selector finds no workload, and these credentials may not list " + denied + "; " + remedy)
	case len(found.refs) == 0:
		return nil, outcome.Refusef("no workload in namespace %s has the labels %s; check them against kubectl get deployments --show-labels", c.Namespace, selector)
	case denied != "":
		console.Warn(fmt.Sprintf("the selector has not looked among %s, which these credentials may not list; %s", denied, remedy))
	}
	return found.refs, nil
}

// The marks that Helm puts on all that it installs.
const (
	helmLabel   = "app.kubernetes.io/managed-by=Helm"
	helmRelease = "meta.helm.sh/release-name"
)

// warnOfHelmSiblings names, for init, the workloads that helm upgrade will change at once. The right to list them is optional.
func (s *survey) warnOfHelmSiblings(ctx context.Context) {
	for i, t := range s.targets {
		if t.request.Command != release.Init || t.read == nil {
			continue
		}
		name := t.read.Workload().Object.GetAnnotations()[helmRelease]
		if name == "" || slices.ContainsFunc(s.targets[:i], func(earlier *target) bool {
			return earlier.cluster == t.cluster && earlier.read != nil && earlier.read.Workload().Object.GetAnnotations()[helmRelease] == name
		}) {
			continue
		}
		var free []string
		for _, ref := range findLabelled(ctx, t.cluster, helmLabel, func(object *metav1.PartialObjectMetadata) bool { return object.Annotations[helmRelease] == name }).refs {
			if !slices.ContainsFunc(s.targets, func(held *target) bool {
				return held.cluster == t.cluster && held.request.Workload.String() == ref.String()
			}) {
				free = append(free, ref.String())
			}
		}
		if len(free) > 0 {
			t.console.Warn(fmt.Sprintf("the Helm release %s of %s also has %s, which init does not hold: helm upgrade changes those at once, and a rollback leaves them; "+
				"to release them too, name them, or give selector", name, t.request.Workload, strings.Join(free, ", ")))
		}
	}
}

// SiblingLists are the permissions with which init finds the other workloads of a Helm release.
func SiblingLists() (permissions []change.Permission) {
	for _, kind := range workload.Kinds() {
		if kind.Native() {
			permissions = append(permissions, change.Permissions(kind.Resource, "", "list")...)
		}
	}
	return permissions
}
