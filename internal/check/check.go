// Package check judges a batch while it bakes: by its metrics, an endpoint, a command or a Job.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/forward"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/report"
)

// runTimeout is how long one run waits for its answer, unless the check or its kind says otherwise.
const runTimeout = 10 * time.Second

// kinds has a row for each kind of check. Each row's Read returns a spec.
var kinds = []plan.CheckKind{
	{Field: plan.CompareCheck, Read: readCompare},
	{Field: "prometheus", Read: readPrometheus},
	{Field: "http", Read: readHTTP},
	{Field: "command", Read: readCommand},
	{Field: plan.JobCheck, Read: readJob},
}

// Kinds are the kinds of check, for plan.Load.
func Kinds() []plan.CheckKind { return kinds }

// Target is the workload that checks judge.
type Target struct {
	Values plan.Values
	// Context is the kubeconfig's.
	Context string
	Getenv  func(string) string

	Cluster *cluster.Cluster
	// Owner is the workload, and Pods are its living pods.
	Owner metav1.OwnerReference
	Pods  forward.Versions
	// Overtime is how long a check that has no verdict yet may go on after the bake.
	Overtime time.Duration
	Console  Console
	// HideSecrets takes the values of released Secrets out of the log of a Job's pod.
	HideSecrets func(ctx context.Context, pod *corev1.Pod, log string) (string, error)
}

// Console is the job's log.
type Console interface {
	Info(message string)
	Warn(message string)
}

// spec is the value of a kind's key in a check. Its JSON goes into the plan output.
type spec interface {
	probe(*filler) probe
}

// slow is a spec with a default timeout of its own.
type slow interface{ defaultTimeout() time.Duration }

// probe is a check with its placeholders filled.
type probe interface {
	// bound says what a good result is, such as "at most 0.01".
	bound() string
	run(context.Context) result
}

// result is one run's verdict. Its zero value is bad, so nothing passes by omission.
type result struct {
	good bool
	// outOfBounds tells a bad value from none at all.
	outOfBounds bool
	value       string // a number or fixed words, and so safe to print
	detail      string // text from the network, which may repeat a secret: print it only through redact
	remedy      string // fixed words
	output      string // a program's, and to be printed only through mask
	// explained means that the value says more than that the time is up.
	explained bool

	// The rest is for a comparison, whose verdict rests on all its runs. A pending result is neither good nor bad.
	// If it is doubtful too, it is good once the time is up. A final one is bad whatever the check tolerates.
	pending, doubtful, final bool
	comparison               *report.Comparison
	// caveat is what a good result could not rule out.
	caveat string
}

func (r result) bad() bool { return !r.good && !r.pending }

// runner is one check over one batch.
type runner struct {
	plan.Check
	probe
	filler *filler
	// passed is set once a check that runs once a bake has had its good result.
	passed bool
	// last has what the summary shows besides the samples.
	last report.CheckSeries
}

// Set is the checks of one batch. It keeps what they have seen from one Bake to the next. Only one call may run at a time.
type Set struct {
	runners []*runner
	target  Target
}

// New fills the checks' placeholders. ${bake-start} is now.
func New(checks []plan.Check, target Target) *Set {
	s, now := &Set{target: target}, time.Now()
	for i, check := range checks {
		r := &runner{Check: check, filler: &filler{path: fmt.Sprintf("plan.checks[%d].%s", i, check.Kind), name: check.Name, Target: target, began: now}}
		r.fill()
		r.last = report.CheckSeries{Name: r.Name, Bound: r.bound()}
		s.runners = append(s.runners, r)
	}
	return s
}

func (s *Set) faults() error {
	var faults outcome.Faults
	for _, r := range s.runners {
		faults = append(faults, r.filler.faults...)
	}
	return faults.Err()
}

// Ready finds, before any write, each variable that is unset or cannot stand where a check puts it, and each program that
// is missing. The error is outcome.Faults.
func Ready(checks []plan.Check, getenv func(string) string) error {
	examples := plan.Values{Namespace: "a", Workload: "a", StableRevision: "a", NewRevision: "a", PreviewService: "a"}
	return New(checks, Target{Values: examples, Getenv: getenv, Context: "a"}).faults()
}

// fill makes the probe anew, because ${now} changes. A comparison stays, because it has the counts so far.
func (r *runner) fill() {
	if _, stays := r.probe.(*compareProbe); !stays {
		r.filler.now, r.filler.faults, r.filler.secrets = time.Now(), nil, nil
		r.filler.timeout = r.timeout()
		r.probe = r.Spec.(spec).probe(r.filler) // Load gives every check the spec of one of kinds
	}
}

func (r *runner) timeout() time.Duration {
	if kind, has := r.Spec.(slow); has {
		return cmp.Or(r.Timeout.Duration, kind.defaultTimeout())
	}
	return cmp.Or(r.Timeout.Duration, runTimeout)
}

type untimedKey struct{}

// untimed gives a run's context without the check's timeout. A signal still ends it, also once that time is up.
func untimed(ctx context.Context) context.Context { return ctx.Value(untimedKey{}).(context.Context) }

func (r *runner) within(ctx context.Context, run func(context.Context) result) result {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, untimedKey{}, ctx), r.timeout())
	defer cancel()
	got := run(ctx)
	if got.bad() && !got.explained && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return result{value: fmt.Sprintf("no answer in %s", r.timeout()), remedy: "check that this job can reach it, or raise timeout"}
	}
	return got
}

// sample runs the check, and adds the result to series. A cancelled run is neither good nor bad, and gives ctx's error.
func (r *runner) sample(ctx context.Context, after time.Duration, series *report.CheckSeries) (result, error) {
	r.fill()
	got := r.within(ctx, r.run)
	if ctx.Err() != nil {
		return result{}, ctx.Err()
	}
	r.last.Comparison, r.last.Output = got.comparison, r.filler.mask(got.output)
	samples := append(series.Samples, report.CheckSample{After: after, Value: got.value, Bad: got.bad()})
	*series = r.last
	series.Samples = samples
	return got, nil
}

func (r *runner) warnOfCaveat(got result) {
	if got.caveat != "" {
		r.filler.Console.Warn(fmt.Sprintf("check %q passes with a doubt: %s", r.Name, got.caveat))
	}
}

// Failure is the unhealthy error of the check with this name.
type Failure struct {
	error
	Name string
}

func (f Failure) Unwrap() error { return f.error }

func (r *runner) failure(got result, bad int) error {
	var counted string
	if got.bad() && !got.final {
		counted = fmt.Sprintf("; bad results: %d, tolerated: %d", bad, r.Tolerate)
	}
	return Failure{outcome.Unhealthyf("check %q failed: got %s, want %s%s%s", r.Name, r.describe(got), r.bound(), counted, remedyOf(got)), r.Name}
}

func (r *runner) describe(got result) string {
	if detail := r.filler.redact(got.detail); detail != "" {
		return got.value + " (" + detail + ")"
	}
	return got.value
}

func remedyOf(got result) string {
	if got.remedy == "" {
		return ""
	}
	return "; " + got.remedy
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err()
}
