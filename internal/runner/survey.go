package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/org/batch-release-action/internal/cluster"
	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
	"github.com/org/batch-release-action/internal/workload"
)

// slowCluster is how long an ending waits for the other clusters once one has answered. The slow ones then catch up by themselves.
const slowCluster = 5 * time.Second

// survey finds a job's targets and reads their records, before any of them moves.
type survey struct {
	job     Job
	console report.Console
	newID   string

	targets []*target
	// failures are the reports of what cannot be run.
	failures []report.Report
}

// target is a runner, with what the survey knows of it.
type target struct {
	*runner
	named, selected bool
	// read is nil until the workload has been read.
	read *release.Observation
}

func (t *target) member() release.Member {
	return release.Member{
		Request: t.request, Context: t.cluster.Context, Server: t.cluster.Host(), Namespace: t.cluster.Namespace,
		Named: t.named, Selected: t.selected, Observation: t.read,
	}
}

func (s *survey) members() (members []release.Member) {
	for _, t := range s.targets {
		members = append(members, t.member())
	}
	return members
}

func (s *survey) runners() (runners []*runner) {
	for _, t := range s.targets {
		runners = append(runners, t.runner)
	}
	return runners
}

func (s *survey) close() {
	for _, t := range s.targets {
		t.cache.Close()
	}
}

// fail keeps the failure of a target, of a whole cluster, or of the job.
func (s *survey) fail(context, workload string, err error) {
	if len(s.job.Clusters) == 1 && s.job.Clusters[0].Cluster.Context == context {
		context = ""
	}
	s.failures = append(s.failures, report.Report{Context: context, Workload: workload, Result: outcome.Of(err), Message: err.Error()})
}

// findTargets leaves no target where they are wrong as a whole. Beside a failure the others still run: to end, or to find their own faults.
func (s *survey) findTargets(ctx context.Context) {
	s.addNamed(ctx)
	if len(s.targets) > plan.MaxTargets {
		s.fail("", "", outcome.Faults{{Path: "workload", Problem: fmt.Sprintf("the workloads in all contexts make %d targets", len(s.targets)),
			Remedy: fmt.Sprintf("release at most %d at once, and the rest in another wave", plan.MaxTargets)}})
		s.targets = nil
	}
	s.readAll(ctx, s.targets)
	named := len(s.targets)
	s.addUnnamed(ctx)
	s.readAll(ctx, s.targets[named:])
	for _, t := range s.targets[named:] {
		// One workload that the record lists proves the cluster. The others may have been deleted, or made again.
		if t.opened && t.listedIn != nil && slices.ContainsFunc(s.targets, func(other *target) bool { return other.cluster == t.cluster && other.read != nil }) {
			t.listedIn, t.unopened = nil, nil
			s.readAll(ctx, []*target{t})
		}
	}
	if len(s.targets) == 0 {
		return
	}
	several := len(s.targets)+len(s.failures) > 1
	s.targets = slices.DeleteFunc(s.targets, func(t *target) bool { return several && !s.usable(ctx, t) })
	slices.SortFunc(s.targets, func(a, b *target) int { return release.SortMembers(a.member(), b.member()) })

	joined := release.Join(s.members(), several, s.newID)
	for _, warning := range joined.Warnings {
		s.console.Warn(warning)
	}
	for _, err := range joined.Errors {
		s.fail("", "", err)
	}
	var kept []*target
	for i, t := range s.targets {
		if request := joined.Requests[i]; request != nil {
			t.request, kept = *request, append(kept, t)
		}
	}
	if s.targets = kept; len(joined.Errors) > 0 {
		s.targets = nil
	}
	if several {
		s.share()
	}
}

func (s *survey) addNamed(ctx context.Context) {
	for _, c := range s.job.Clusters {
		refs, err := s.job.Workloads, c.Err
		if err == nil && s.job.Selector != "" {
			refs, err = selectWorkloads(ctx, c.Cluster, s.job.Selector, s.console)
		}
		if err != nil {
			s.fail(c.Context, "", err)
			continue
		}
		for _, ref := range refs {
			if t := s.add(ref, c.Cluster); t != nil {
				t.named, t.selected = true, s.job.Selector != ""
			}
		}
	}
}

// add gives nil after a failure.
func (s *survey) add(ref workload.Ref, c *cluster.Cluster) *target {
	request, err := s.job.Request(ref, c)
	if err != nil {
		s.fail(c.Context, ref.String(), err)
		return nil
	}
	t := &target{runner: newRunner(request, c, s.console, s.newID)}
	s.targets = append(s.targets, t)
	return t
}

// addUnnamed adds the targets that the records of the named ones list.
func (s *survey) addUnnamed(ctx context.Context) {
	connections := map[[2]string]Connection{}
	for _, u := range release.UnnamedTargets(s.members()) {
		key := [2]string{u.Cluster.Context, u.Cluster.Namespace}
		c, known := connections[key]
		switch {
		case u.Beside >= 0:
			c = Connection{Cluster: s.targets[u.Beside].cluster}
		case slices.ContainsFunc(s.job.Clusters, func(c Connection) bool { return c.Err != nil && c.Context == u.Cluster.Context }):
			continue // it has its failure
		case known && c.Err != nil:
			continue
		case !known:
			c.Cluster, c.Err = s.job.Connect(ctx, u.Cluster.Context, u.Cluster.Namespace)
			connections[key] = c
		}
		ref, err := workload.ParseRef(u.Workload)
		if err = cmp.Or(c.Err, err); err != nil {
			s.fail(u.Cluster.Context, "", fmt.Errorf("release %s also has targets on %s, which this job cannot reach: %w", u.Release, u.Cluster.Server, err))
		} else if t := s.add(ref, c.Cluster); t != nil && u.Beside < 0 && (u.SharesServer || c.Cluster.Host() != u.Cluster.Server) {
			t.listedIn = &u.Cluster
		}
	}
}

func (s *survey) readAll(ctx context.Context, targets []*target) {
	reading, cancel := context.WithCancel(ctx)
	defer cancel()
	answered := sync.OnceFunc(func() {
		time.AfterFunc(slowCluster, func() {
			defer utilruntime.HandleCrash()
			cancel()
		})
	})
	// Images can be assigned only to a workload that has been read.
	hurries := len(targets) > 0 && targets[0].request.EndsOrReads() && len(targets[0].request.Version.Images) == 0
	if hurries && len(targets) < len(s.targets) {
		answered()
	}
	// Until a cluster has answered one request, each would open a connection of its own.
	firstOf := map[*cluster.Cluster]chan struct{}{}
	var group sync.WaitGroup
	for _, t := range targets {
		first, follows := firstOf[t.cluster]
		if !follows {
			first = make(chan struct{})
			firstOf[t.cluster] = first
		}
		group.Go(func() {
			defer utilruntime.HandleCrash()
			if follows {
				<-first
			} else {
				defer close(first)
			}
			o, err := open(reading, t.runner)
			switch {
			case err == nil:
				if t.read = &o; hurries {
					answered()
				}
			case reading.Err() == nil || ctx.Err() != nil:
				t.unopened = err
			}
		})
	}
	group.Wait()
}

// usable reports whether a target can be one of several. It keeps the failure of one that cannot.
func (s *survey) usable(ctx context.Context, t *target) bool {
	err, ref := t.unopened, t.request.Workload
	_, gone := errors.AsType[notFound](err)
	switch {
	case err == nil:
		return true
	case gone && !t.named && (t.request.EndsOrReads() || t.request.Command == release.Undo):
		s.console.Warn(fmt.Sprintf("%s is left out, because it has been deleted", t.member().Title()))
		return false
	case ctx.Err() != nil:
		err = errSignal
	case gone:
		err = outcome.Refusef("%v", err)
	case outcome.Of(err) == outcome.Error:
		err = t.explain(ctx, err)
	}
	s.fail(t.cluster.Context, ref.String(), err)
	return false
}

// share gives the targets one log, and those of a namespace one list of what surrounds them.
func (s *survey) share() {
	log := report.NewGroupConsole(s.console, slices.ContainsFunc(s.targets, func(t *target) bool { return t.cluster != s.targets[0].cluster }))
	lists := map[*cluster.Cluster]*shared{}
	for _, t := range s.targets {
		if lists[t.cluster] == nil {
			lists[t.cluster] = newShared()
		}
		t.console, t.shared = log.For(cmp.Or(t.cluster.Context, t.cluster.Host()), t.request.Workload.String()), lists[t.cluster]
	}
}

// saveMemory ends the survey. Several targets keep neither what it has read, nor the outdated copies of their records.
func (s *survey) saveMemory() {
	for _, t := range s.targets {
		if t.read != nil && t.request.Group != nil {
			t.cache.TrimRevision, t.read = t.read.Record().DropOutdated, nil
		}
	}
}

// checkIsListed is for a cluster that was found by a context's name alone, which another kubeconfig may give to another cluster.
func checkIsListed(listed *record.Cluster, ref workload.Ref, uid string, c *cluster.Cluster) error {
	if listed == nil || uid == "" && c.Host() == listed.Server || uid != "" && listed.Workloads[ref.String()] == record.UIDPrefix(uid) {
		return nil
	}
	return fmt.Errorf("the release has %s on %s, and the context %q leads to %s, which does not have that workload; name that cluster's context in the context input",
		ref, listed.Server, listed.Context, c.Host())
}
