package release_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/release"
	"github.com/org/batch-release-action/internal/report"
)

// InGroup makes the workload one of two targets. The job does not wait for the other.
func (j job) InGroup() job { return j.InGroupWith("worker") }

func (j job) InGroupWith(other string) job {
	j.request.Group = &release.Group{
		Targets:   []record.Cluster{{Context: "eu", Namespace: "shop", Workloads: map[string]string{"deployment/web": "1", "deployment/" + other: "2"}}},
		Workloads: []string{"deployment/web", "deployment/" + other}, AccessFlags: []string{"-n", "shop"},
	}
	return j
}

// OtherCompleted is InGroup after the other target has ended the release.
func (j job) OtherCompleted() job {
	j = j.InGroup()
	j.request.Group.Completed = &record.Entry{ID: j.request.Release, Phase: record.Completed, Target: record.Revision{Digest: "new"}}
	return j
}

func TestOneTargetOfSeveral(t *testing.T) {
	g := r1.InGroup()
	recreate := set("spec.strategy", map[string]any{"type": "Recreate"})
	same := g.Image("web:v1")
	runRules(t, map[string]rule{
		"is claimed before it is held":         {job: g.Init(), want: ok, steps: []string{"Held", "Held paused=true", "done"}},
		"a claim alone is rolled back at once": {given: events{g.Advance(1).KilledAt("Held")}, job: g.Rollback(), want: ok, steps: []string{"RolledBack !", "closed", "done"}},
		"a claim goes on with its version":     {given: events{g.Advance(1).KilledAt("Held")}, job: g.Advance(1), want: ok, phase: "Parked"},
		"a claim is not taken for an init":     {given: events{g.Advance(1).KilledAt("Held")}, job: g.Image("").Advance(1), want: refused, says: "not in the cluster"},
		"init holds what it has only claimed":  {given: events{g.Init().KilledAt("Held")}, job: g.Init(), want: ok, steps: []string{"Held paused=true", "done"}},
		"a job that has not seen the others":   {given: events{g.Advance(1)}, job: r1.Advance(2), want: refused, says: "has 2 targets"},
		"another run with the same id":         {given: events{g.Advance(1)}, job: r1.InGroupWith("mail").Advance(1), want: refused, says: "has other targets"},
		"its commands name all": {given: events{g.Advance(1), g.Rollback().KilledAt("RollingBack")}, job: g.Advance(2), want: refused,
			says: "rollback deployment/web deployment/worker -n shop --release r1"},
		"another release's command does not": {given: events{r1.ID("r0").Advance(1)}, job: g.Advance(1), want: refused, says: "rollback deployment/web -n shop --release r0"},

		"a follower only holds":          {given: events{recreate}, job: g.Advance(1), want: ok, says: "0 new pods", phase: "Parked"},
		"a follower keeps its version":   {given: events{recreate, g.Advance(1), g.Advance(2)}, job: g.Image("").Advance(3), want: ok, says: "runs web:v2"},
		"a follower has no style":        {given: events{recreate, g.Style("canary").Advance(1)}, job: g.Style("canary").Advance(2), want: ok},
		"a follower's traffic is left":   {given: events{recreate}, job: g.Service().Advance(1), want: ok, warns: "traffic of deployment/web is left alone"},
		"a follower goes back":           {given: events{recreate, g.ID("r0").Image("web:v0").All(), g.Advance(1)}, job: g.Rollback(), want: ok},
		"without replicas it follows":    {given: events{set("spec.replicas", int64(0))}, job: g.All(), want: ok, phase: "Completed"},
		"alone it is refused, as before": {given: events{recreate}, job: r1.Advance(1), want: refused, says: "Recreate"},

		"unchanged, it stays open":        {job: same.Advance(1), want: outcome.Unchanged, phase: "Parked", write: true},
		"unchanged, it has no drift":      {given: events{same.Advance(1), set("spec.paused", true)}, job: same.Advance(2), want: outcome.Unchanged, write: true, quiet: true},
		"unchanged, its pause is its own": {given: events{same.Advance(1), set("spec.paused", true)}, job: g.Rollback(), want: ok, steps: []string{"RolledBack !", "closed", "done"}},

		"rollback ends it as the other has": {given: events{g.Advance(1), g.Finalize().KilledAt("Finalizing")}, job: r1.OtherCompleted().Rollback(),
			want: refused, phase: "Completed", write: true},
		"but not before its last batch": {given: events{g.Advance(1)}, job: r1.OtherCompleted().Rollback(), want: ok, phase: "RolledBack"},
	})
}

func TestATargetGoesOnOnlyWithTheOthers(t *testing.T) {
	waits := func(rank release.Rank) release.Milestone { return release.Milestone{Rank: rank, Waits: true} }
	at := func(rank release.Rank) release.Milestone { return release.Milestone{Rank: rank} }
	const later = release.Claimed + 2
	for name, c := range map[string]struct {
		all  []release.Milestone
		want string
	}{
		"no claim while one is checking": {[]release.Milestone{waits(release.Checked), at(release.Checking)}, "[false true]"},
		"claims go in order":             {[]release.Milestone{waits(release.Checked), waits(release.Checked)}, "[true false]"},
		"no batch before the last claim": {[]release.Milestone{waits(later), waits(release.Checked)}, "[false true]"},
		"all begin together":             {[]release.Milestone{waits(later), waits(later)}, "[true true]"},
		"one that is done holds up none": {[]release.Milestone{waits(later), waits(release.Finished)}, "[true false]"},
	} {
		assert.Equal(t, c.want, fmt.Sprint([]bool{release.MayGoOn(c.all, 0), release.MayGoOn(c.all, 1)}), name)
	}
}

func TestTheReportOfSeveralTargets(t *testing.T) {
	part := func(context, phase string, result outcome.Result, message string, advice ...string) report.Report {
		for _, line := range advice {
			message += "\n" + line
		}
		return report.Report{
			Command: "advance", Context: context, Workload: "deployment/web", Release: "r1", Phase: phase, Result: result, Message: message, Advice: advice,
			Passed: 1, DesiredReplicas: 4, ByVersion: report.ByVersion{Pods: map[string]int{"new": 1}},
		}
	}
	for name, c := range map[string]struct {
		parts []report.Report
		want  string
	}{
		"one that moved makes it ok": {[]report.Report{part("eu", "Parked", outcome.Unchanged, ""), part("us", "Parked", ok, "")},
			"ok Parked 8: batch 1 of release r1 has passed on both targets"},
		"none that moved": {[]report.Report{part("eu", "Completed", outcome.Unchanged, ""), part("us", "Completed", outcome.Unchanged, "")},
			"unchanged Completed 8: release r1 is Completed on both targets"},
		"a stopped one has no failure": {[]report.Report{part("eu", "Parked", "", ""), part("us", "Failed", unhealthy, "crashes", "Roll back")},
			"unhealthy Failed 8: [us] deployment/web: crashes\nThe other targets: 1 Parked\nRoll back"},
		"the same failure comes once": {[]report.Report{part("eu", "Failed", unhealthy, "crashes", "Roll back"), part("us", "Failed", unhealthy, "crashes", "Roll back")},
			"unhealthy Failed 8: crashes\nRoll back"},
		"the worst result counts": {[]report.Report{part("eu", "RolledBack", ok, ""), {Context: "us", Result: outcome.Error, Message: "no answer"}},
			"error RolledBack 4: [us] no answer\nThe other targets: 1 RolledBack"},
		"different releases": {[]report.Report{part("eu", "Parked", ok, "is Parked"), part("us", "", ok, "has no release")},
			"ok Parked 8: [eu] deployment/web: is Parked\n[us] deployment/web: has no release"},
	} {
		r := release.Combine(report.Report{Command: "advance"}, c.parts)
		assert.Equal(t, c.want, fmt.Sprintf("%s %s %d: %s", r.Result, r.Phase, r.DesiredReplicas, r.Message), name)
	}
}
