package release_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/org/batch-release-action/internal/change"
	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/preflight"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/testkit"
)

// step is one decision.
type step struct {
	// Action is "write", "wait", "timed wait", "dry run", "checks", "done" or "fail".
	Action string
	// Object is what is written to, and is empty for the workload. A write to that has Spec, and the Phase that it records.
	Object, Phase string
	Spec          map[string]any
	Confirmed     bool
}

// played is what a job has decided and said.
type played struct {
	report.Report
	Steps    []step
	Progress report.Progress
	Events   []string
	Trials   []release.Trial
	// Rounds are the rounds of checks that the job has started, and Err is what it has failed with.
	Rounds []release.StartChecks
	Err    error
}

// player stands in for the runner on a cluster in memory. A wait runs the controllers, or else lets 30 s pass.
type player struct {
	played
	cluster *testkit.Cluster
	request release.Request
	session release.Session
	queries []live.Query
	// checks is what every round of checks ends with, and checksEnd is when the present one does.
	checks    error
	checksEnd time.Time
	// interrupt is asked after each step, and may answer "kill" or "signal".
	interrupt func(step) string

	observation *release.Observation
	decision    release.Decision
	idleWaits   int
}

var errKilled, errSignal = errors.New("killed"), errors.New("stopped by a signal")

func play(c *testkit.Cluster, request release.Request, checks error, interrupt func(step) string) played {
	p := &player{
		cluster: c, request: request, checks: checks, interrupt: interrupt, queries: []live.Query{request.Workload.Query()},
		session: release.Session{Records: &record.Reader{}, NewID: c.Now.Format("20060102-150405-abcd"), Namespace: preflight.Namespace{ScaledObjects: c.List("scaledobjects")}},
	}
	for _, object := range c.List("services") {
		p.session.Namespace.Services = append(p.session.Namespace.Services, live.As[corev1.Service](object))
	}
	for _, object := range c.List("horizontalpodautoscalers") {
		p.session.Namespace.Autoscalers = append(p.session.Namespace.Autoscalers, live.As[autoscalingv2.HorizontalPodAutoscaler](object))
	}

	err := p.loop()
	end := p.decision.Action
	if err != nil {
		end, p.Err = release.Fail{Err: err}, err
		if phase := release.ParkingPhase(p.decision, outcome.Of(err)); phase != "" && !errors.Is(err, errKilled) {
			p.session.Stop(phase, err, c.Now.Add(time.Minute))
			if err := p.loop(); err != nil {
				panic(err)
			}
		}
	}
	told := p.Report
	p.Report = release.Report(request, p.observation, p.session, end)
	p.Warnings, p.Notes = told.Warnings, told.Notes
	c.Reconcile()
	return p.played
}

func (p *player) loop() error {
	for len(p.Steps) < 200 {
		o, err := p.observe()
		if err != nil {
			return err
		}
		d := release.Decide(p.request, o, p.session)
		p.observation, p.decision = &o, d
		p.Warnings, p.Notes = append(p.Warnings, d.Warnings...), append(p.Notes, d.Notes...)
		p.session.Acting(d, p.cluster.Now)
		s, err := p.act(o, d)
		if s.Action != "" {
			p.Steps = append(p.Steps, s)
		}
		if err != nil || s.Action == "done" {
			return err
		}
		if err := map[string]error{"kill": errKilled, "signal": errSignal}[p.interrupt(s)]; err != nil && !p.session.Stopping() {
			return err
		}
	}
	return errors.New("the job does not end")
}

func (p *player) observe() (release.Observation, error) {
	for {
		state, known := p.cluster.State(p.queries...), len(p.queries)
		o, err := release.Observe(p.request, p.session, state.Objects.One(p.queries[0]), state)
		if err != nil {
			return o, err
		}
		for _, query := range o.Queries() {
			if !slices.Contains(p.queries, query) {
				p.queries = append(p.queries, query)
			}
		}
		if searches := release.Searches(p.request, p.session, o); len(searches) > 0 {
			p.session.Found = p.cluster.State(searches...).Objects
		} else if len(p.queries) == known {
			return o, p.session.Observed(p.request, o)
		}
	}
}

func (p *player) act(o release.Observation, d release.Decision) (step, error) {
	write := step{Action: "write", Confirmed: d.Confirmation() != release.Unconfirmed}
	switch action := d.Action.(type) {
	case release.Done:
		return step{Action: "done"}, nil
	case release.Fail:
		return step{Action: "fail"}, action.Err
	case release.DryRun:
		if action.Trials != nil {
			p.Trials, p.session.Admission.Tried = action.Trials, true
		}
		if action.Template == nil {
			return step{}, nil
		}
		p.session.DryRun = release.DryRunResult{Asked: action.Template.Digest(), Template: action.Template}
		return step{Action: "dry run"}, nil
	case release.StartChecks:
		p.Rounds = append(p.Rounds, action)
		p.session.Checks, p.checksEnd = release.Checks{Batch: action.Batch, BeforeNext: action.BeforeNext}, p.cluster.Now.Add(action.Length)
		return step{Action: "checks"}, nil
	case release.WriteObject:
		p.session.Wrote(o, d, p.cluster.Now)
		write.Object = fmt.Sprintf("%s %s/%s", action.Change.Verb, action.Change.Resource.Resource, action.Change.Name)
		return write, p.cluster.Apply(action.Change)
	case release.WriteWorkload:
		p.session.Wrote(o, d, p.cluster.Now)
		values, web := d.Record.Values(), o.Workload()
		maps.Copy(values, action.Override)
		maps.Copy(values, action.Set)
		patch := values.Patch(web.Object)
		if write.Phase = "closed"; d.Record.Release != nil {
			write.Phase = string(d.Record.Release.Phase)
		}
		write.Spec, _ = patch["spec"].(map[string]any)
		if event := release.Event(o, d); event != nil {
			p.Events = append(p.Events, event.Type+" "+event.Reason+": "+event.Message)
		}
		return write, p.cluster.Apply(change.Change{
			Verb: change.Patch, Resource: web.Ref.Kind.Resource, Name: web.Ref.Name, ResourceVersion: web.Object.GetResourceVersion(), Body: patch,
		})
	default:
		return p.wait(o, d, action.(release.Wait))
	}
}

func (p *player) wait(o release.Observation, d release.Decision, wait release.Wait) (step, error) {
	p.Progress = d.Progress
	switch moved := p.cluster.Reconcile(); {
	case wait.Kind == release.Timed || wait.Kind == release.Baking:
		p.cluster.Now = p.cluster.Now.Add(30 * time.Second)
		p.session.Checks.Passed, p.session.Checks.Err = p.checks == nil && !p.cluster.Now.Before(p.checksEnd), p.checks
		if checks := release.ChecksToRun(p.request); p.checks != nil && len(checks) > 0 {
			p.session.Checks.Failed = checks[0].Name
		}
		return step{Action: "timed wait"}, nil
	case moved:
	case p.idleWaits == 6:
		return step{}, release.Timeout(p.request, o, d).Err
	default:
		p.idleWaits, p.cluster.Now = p.idleWaits+1, p.cluster.Now.Add(30*time.Second)
	}
	return step{Action: "wait"}, nil
}
