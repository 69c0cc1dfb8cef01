package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/wait"
)

// reviewLimit is short, because the first write waits for the access review, and a release can do without it.
const reviewLimit = 2 * time.Second

// accessReview asks the API server for the job's permissions, so that a release does not stop halfway for want of one.
type accessReview struct {
	needed []change.Permission
	// result waits for the answer. It is nil until the workload has been read.
	result func() error
}

// reviewAccess starts the review, once. The job reads on meanwhile.
func (r *runner) reviewAccess(ctx context.Context, o release.Observation) {
	if r.access.result != nil {
		return
	}
	r.access.needed = append(release.Permissions(r.request, o), r.checks.permissions()...)
	// The job makes all its lists before its first write, so those need no review. If one is denied, explain asks about all.
	unproven := slices.DeleteFunc(slices.Clone(r.access.needed), func(permission change.Permission) bool { return permission.Verb == "list" })
	r.access.result = inBackground(func() error {
		if r.request.Group != nil {
			unproven = withoutGrantedForAll(ctx, r, unproven)
		}
		return r.checkPermissions(ctx, unproven)
	})
}

// withoutGrantedForAll leaves out what the credentials may do to any object of its resource. The targets of a namespace ask that once.
func withoutGrantedForAll(ctx context.Context, r *runner, permissions []change.Permission) (left []change.Permission) {
	granted := make([]func() bool, len(permissions))
	for i, permission := range permissions {
		permission.Name = ""
		answer, _ := r.shared.granted.LoadOrStore(permission, sync.OnceValue(func() bool {
			missing, err := r.cluster.Missing(ctx, []change.Permission{permission})
			return err == nil && len(missing) == 0
		}))
		granted[i] = inBackground(answer.(func() bool))
	}
	for i, permission := range permissions {
		if !granted[i]() {
			left = append(left, permission)
		}
	}
	return left
}

// checkPermissions names every missing permission at once. If the review itself fails, the writes will show what is missing.
func (r *runner) checkPermissions(ctx context.Context, permissions []change.Permission) error {
	var missing []change.Permission
	retries := wait.RetryPolicy{Limit: reviewLimit}
	err := retries.Do(ctx, func() (err error) {
		missing, err = r.cluster.Missing(ctx, permissions)
		return err
	})
	if err != nil || len(missing) == 0 {
		return nil
	}
	var resources []string
	verbs := map[string][]string{}
	for _, permission := range missing {
		resource := permission.Resource.String()
		if verbs[resource] == nil {
			resources = append(resources, resource)
		}
		if !slices.Contains(verbs[resource], permission.Verb) {
			verbs[resource] = append(verbs[resource], permission.Verb)
		}
	}
	for i, resource := range resources {
		resources[i] = strings.Join(verbs[resource], ", ") + " on " + resource
	}
	return fmt.Errorf("these credentials lack permissions in namespace %s that a release of %s needs: %s. "+
		"Add them to their Role, or apply the one that `batch-release role` prints for this workload and plan",
		r.cluster.Namespace, r.request.Workload, strings.Join(resources, "; "))
}

// explain gives an error of the cluster its remedy. A denial is told with all the others that would follow it.
func (r *runner) explain(ctx context.Context, err error) error {
	if apierrors.IsForbidden(err) {
		needed := r.access.needed
		if needed == nil { // the workload could not be read, so go by its kind and the plan
			blank, _ := release.Observe(r.request, r.session, &unstructured.Unstructured{}, live.State{}) // it has no record to refuse
			needed = release.Permissions(r.request, blank)
		}
		if missing := r.checkPermissions(ctx, needed); missing != nil {
			return missing
		}
	}
	return r.cluster.Explain(err)
}
