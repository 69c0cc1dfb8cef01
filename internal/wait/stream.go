package wait

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/org/batch-release-action/internal/live"
)

// stream keeps a store up to date with a source.
type stream struct {
	query  live.Query
	source source
	store  *store
	lists  *semaphore.Weighted
	trim   func(*unstructured.Unstructured)
	// disconnected is set from the end of a watch until the next list has succeeded.
	disconnected atomic.Bool
}

var errWatchEnded = errors.New("the watch ended as soon as it began")

// listing is a list under way.
type listing struct {
	entries map[string]entry
	token   string
}

// list goes on from the page that failed, or a long list might never get through.
func (s *stream) list(ctx context.Context, policy *RetryPolicy) error {
	var l listing
	return policy.Do(ctx, func() error {
		if takeTurn(ctx, s.lists) {
			defer s.lists.Release(1)
		}
		return s.resume(ctx, &l)
	})
}

// turnLimit keeps the lists for a server that does not answer from timing out one after the other.
const turnLimit = 5 * time.Second

// takeTurn only saves memory, so a list goes on without one too. A caller with a deadline, as when it parks, does not wait at all.
func takeTurn(ctx context.Context, turns *semaphore.Weighted) bool {
	if _, hurried := ctx.Deadline(); hurried {
		return turns.TryAcquire(1)
	}
	ctx, cancel := context.WithTimeout(ctx, turnLimit)
	defer cancel()
	return turns.Acquire(ctx, 1) == nil
}

func (s *stream) resume(ctx context.Context, l *listing) error {
	for {
		if l.token == "" {
			l.entries = map[string]entry{}
		}
		page, err := s.source.page(ctx, l.token)
		if apierrors.IsResourceExpired(err) {
			l.token = ""
		}
		if apierrors.IsNotFound(err) { // the cluster has no such kind, and so no such object
			s.store.replace(map[string]entry{}, "")
			return nil
		}
		if err != nil {
			return fmt.Errorf("cannot list %s: %w", s.query.Resource.GroupResource(), err)
		}
		info, err := meta.ListAccessor(page)
		if err != nil {
			return err
		}
		var previous entry
		if err := meta.EachListItem(page, func(item runtime.Object) error {
			e := entryOf(item)
			if s.trim != nil && isRevision(e.object) {
				s.trim(e.object)
			}
			e.shareWith(cmp.Or(s.store.named(e.name), previous))
			l.entries[e.name], previous = e, e
			return nil
		}); err != nil {
			return err
		}
		if l.token = info.GetContinue(); l.token == "" {
			s.store.replace(l.entries, info.GetResourceVersion())
			return nil
		}
	}
}

// keepWatching watches until ctx ends or the retry policy gives up.
func (s *stream) keepWatching(ctx context.Context, policy *RetryPolicy, wake func()) error {
	for retries := policy.Backoff(); ctx.Err() == nil; {
		lasted, err := s.watch(ctx, wake)
		if apierrors.IsNotFound(err) {
			return nil
		}
		if lasted > time.Second {
			retries.Reset()
			if err == nil {
				continue // the server ends every watch after a while
			}
		}
		err = fmt.Errorf("cannot watch %s: %w", s.query.Resource.GroupResource(), cmp.Or(err, errWatchEnded))
		if err := retries.Retry(ctx, err); err != nil {
			return err
		}
		// A list replaces an expired resourceVersion, and keeps the job going for as long as watches do not get through.
		s.disconnected.Store(true)
		if err := s.list(ctx, policy); err != nil {
			return err
		}
		s.disconnected.Store(false)
		if wake(); !denied(err) {
			retries.restartLimit()
		}
	}
	return nil
}

// watch also tells for how long the watch was open.
func (s *stream) watch(ctx context.Context, wake func()) (time.Duration, error) {
	watcher, err := s.source.watch(ctx, s.store.at())
	if err != nil {
		return 0, err
	}
	defer watcher.Stop()
	opened := time.Now()
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return time.Since(opened), apierrors.FromObject(event.Object)
		}
		if s.store.event(entryOf(event.Object), event.Type == watch.Deleted) {
			wake()
		}
	}
	return time.Since(opened), nil
}
