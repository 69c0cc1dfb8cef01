// Package wait follows the cluster by watching, so that waiting costs no requests, and retries what fails.
package wait

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/org/batch-release-action/internal/cluster"
)

const (
	// shortLimit is for failures that seldom pass: a denial, or a server that has never answered.
	shortLimit = 2 * time.Second
	// warmUp is how long after an outage a denial is put down to an API server that has not loaded its Roles yet.
	warmUp = 20 * time.Second
)

// RetryPolicy decides for how long each kind of failure is tried again. It is safe for concurrent use.
type RetryPolicy struct {
	// Limit is for conflicts, and for outages of a server that has answered before.
	Limit      time.Duration
	answered   atomic.Bool
	lastOutage atomic.Int64
}

// Permanent marks an error that is not worth another try.
func Permanent(err error) error { return backoff.Permanent(err) }

// Backoff spaces out the tries of one operation.
type Backoff struct {
	policy *RetryPolicy
	delays backoff.BackOff
	// since is the first of the failures in a row.
	since time.Time
}

// Backoff starts with no failure.
func (p *RetryPolicy) Backoff() *Backoff {
	return &Backoff{policy: p, delays: backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond), backoff.WithMaxInterval(2*time.Second), backoff.WithMaxElapsedTime(0))}
}

// Reset notes a success.
func (b *Backoff) Reset() {
	b.policy.answered.Store(true)
	b.restartLimit()
	b.delays.Reset()
}

// restartLimit gives the operation its whole time limit again, and keeps the delay between tries.
func (b *Backoff) restartLimit() { b.since = time.Time{} }

// Retry notes a failure and waits for the next try. It returns the error once the limit for its kind is used up.
func (b *Backoff) Retry(ctx context.Context, err error) error {
	return b.retryWithin(ctx, err, b.policy.limitFor(err))
}

// RetryConflict is Retry for a write that has lost a race, which the API server reports with several status codes.
func (b *Backoff) RetryConflict(ctx context.Context, err error) error {
	return b.retryWithin(ctx, err, b.policy.Limit)
}

func (b *Backoff) retryWithin(ctx context.Context, err error, limit time.Duration) error {
	if b.since.IsZero() {
		b.since = time.Now()
	}
	if ctx.Err() != nil || time.Since(b.since) >= limit {
		return err
	}
	select {
	case <-time.After(b.delays.NextBackOff()):
		return nil
	case <-ctx.Done():
		return err
	}
}

// Do runs an operation that is safe to repeat, until it succeeds or the policy gives up.
func (p *RetryPolicy) Do(ctx context.Context, operation func() error) error {
	retries := p.Backoff()
	for {
		err := operation()
		if err == nil {
			retries.Reset()
			return nil
		}
		if err := retries.Retry(ctx, err); err != nil {
			return err
		}
	}
}

// DoUnlessForbidden is Do for a request that most Roles leave out, so that a denial is not worth another try.
func (p *RetryPolicy) DoUnlessForbidden(ctx context.Context, operation func() error) error {
	return p.Do(ctx, func() error {
		err := operation()
		if apierrors.IsForbidden(err) {
			return Permanent(err)
		}
		return err
	})
}

func (p *RetryPolicy) limitFor(err error) time.Duration {
	if _, permanent := errors.AsType[*backoff.PermanentError](err); permanent {
		return 0
	}
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		if cluster.Lasting(err) {
			return 0
		}
		if !p.answered.Load() {
			return shortLimit
		}
		p.lastOutage.Store(time.Now().UnixNano())
		return p.Limit
	}
	switch code := status.Status().Code; {
	case denied(err):
		if time.Since(time.Unix(0, p.lastOutage.Load())) < warmUp {
			return p.Limit
		}
		return shortLimit
	case code > http.StatusInternalServerError: // how an outage looks behind a load balancer
		p.lastOutage.Store(time.Now().UnixNano())
		return p.Limit
	case code == http.StatusConflict || code == http.StatusGone || code == http.StatusTooManyRequests ||
		code == http.StatusRequestTimeout || code == http.StatusInternalServerError:
		return p.Limit
	default:
		return 0
	}
}

func denied(err error) bool { return apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) }
