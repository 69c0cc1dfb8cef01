package apps

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/sandbox"
)

func TestARenderedChartIsReleasedAndUndone(t *testing.T) {
	a := newShop(t, byApply)
	r1 := a.release("r1").Manifest(a.rendered("v2"))
	r1.Preview().Want(harness.OK).Says("all 10 targets").Output("desired-replicas", "26").WroteNothing()
	first := r1.GitHub(7, 1).Advance(1).Want(harness.OK).Phase("Parked").Output("updated-ready-replicas", "6")
	t.Log(first.Log, first.Summary)
	assert.Empty(t, first.Annotations("warning"))
	a.at(1, "v1")
	assert.Len(t, targetsOf(t, first), 10)

	// From here on no job is given the version, and one target names the release.
	r1 = one(a.release("r1"), "us", "cronjob/sweep")
	r1.Advance(3).Want(harness.Refused).Says("batch 2 has not passed").WroteNothing()
	t.Log(r1.Advance(2).Want(harness.OK).Log)
	a.at(2, "v1")
	r1.Advance(2).Want(harness.Unchanged).WroteNothing()
	t.Log(r1.Status().Want(harness.OK).Says("Parked on all 10 targets").Log)
	listed := a.job().Input("workload", "").Command("list").Want(harness.OK)
	t.Log(listed.Log)
	assert.Len(t, targetsOf(t, listed), 10)
	t.Log(r1.Advance(3).Want(harness.OK).Phase("Completed").Log)
	a.within(3, "v1")
	a.runs("v2")
	r1.Rollback().Want(harness.Refused).Says("undo").WroteNothing()

	a.baseline()
	undo := one(a.job(), "eu", "deployment/worker").Input("release", "u1").Batches(batches)
	t.Log(undo.Undo().Input("batch", "1").Want(harness.OK).Log)
	a.at(1, "v2")
	undo.AdvanceAll().Want(harness.OK).Phase("Completed")
	a.runs("v1")
	a.job().Undo().Want(harness.Unchanged).WroteNothing()
}

func TestInitHoldsAChartThroughHelmUpgrade(t *testing.T) {
	a := newShop(t, func(a *app) { a.helm("v1") })
	part := a.release("r0").Input("workload", "deployment/web,deployment/worker")
	part.Init().Want(harness.OK).Logs("also has deployment/mailer, statefulset/index, cronjob/sweep, which init does not hold")
	part.Rollback().Want(harness.OK)

	selected := a.release("r1").Input("workload", "").Input("selector", "app.kubernetes.io/instance=shop")
	a.grant(selected)
	held := selected.Init().Want(harness.OK).Phase("Held")
	t.Log(held.Log)
	assert.NotContains(t, held.Log, "does not hold")
	a.helm("v2")
	a.within(0, "v1")
	t.Log(selected.Advance(1).Want(harness.OK).Log)
	a.at(1, "v1")
	t.Log(selected.Rollback().Want(harness.OK).Phase("RolledBack").Log)
	a.runs("v1")

	selected = selected.Input("release", "r2")
	selected.Init().Want(harness.OK)
	a.helm("v3")
	selected.Advance(1).Want(harness.OK)
	a.at(1, "v1")
	selected.Finalize().Want(harness.OK).Phase("Completed")
	a.runs("v3")
	selected.Input("release", "").Batches("").Undo().Want(harness.OK)
	a.runs("v1")
	a.helm("v4") // no field is left with another owner
}

func TestOneFailingTargetStopsAllAndARollbackLeavesOneVersion(t *testing.T) {
	sample := harness.NewSample(t)
	for i := range 6 {
		batch, byHelm := 1+i%3, i >= 3
		if !sample(0, batch) || byHelm && testing.Short() {
			continue
		}
		t.Run(fmt.Sprint("batch ", batch, " by helm ", byHelm), func(t *testing.T) {
			a := newShop(t, func(a *app) { a.helm("v1") })
			r1 := a.release("r1")
			if byHelm {
				r1.Init().Want(harness.OK)
				a.helm("v2")
			} else {
				r1 = r1.Manifest(a.rendered("v2"))
			}
			for n := 1; n < batch; n++ {
				r1.Advance(n).Want(harness.OK)
				a.at(n, "v1")
			}
			a.us.Declare("worker:v2", sandbox.Crash)
			failed := r1.Advance(batch).Want(harness.Unhealthy).Says("[us]", "deployment/worker", "exit code 1")
			t.Log(failed.Log)
			a.within(batch, "v1")
			for name, phase := range phasesOf(t, failed) {
				assert.NotContains(t, []string{"Completed", "Progressing"}, phase, name)
			}
			if batch < 3 {
				r1.Advance(batch + 1).Want(harness.Refused).WroteNothing()
			}
			one(r1, "eu", "statefulset/index").Rollback().Want(harness.OK).Phase("RolledBack")
			a.runs("v1")
		})
	}
}

func TestEachWorkloadHasItsOwnStyleAndAnUnchangedOneIsPassedOver(t *testing.T) {
	a := newSmall(t, nil)
	var caches, idle []*harness.Workload
	for _, e := range a.envs() {
		e.Add(harness.Service("web"))
		caches = append(caches, e.Create(harness.Deployment("cache").Replicas(1)))
		idle = append(idle, e.Create(harness.StatefulSet("import").Replicas(0).Image("shop:v1")))
	}
	r1 := a.release("r1").Input("workload", "").Image("shop:v2").Plan(`
workloads:
  - {workload: deploy/web, style: canary, traffic: {service: web, grace: 0s}}
  - deployment/cache
  - sts/import
  - cronjob/sweep
batches: [25%, 50%, 100%]`)
	a.grant(r1)
	r1.Preview().Want(harness.OK).Says("all 8 targets")
	t.Log(r1.Advance(1).Want(harness.OK).Logs("deployment/cache runs this version already", "statefulset/import changes only in the last batch").Log)
	a.at(1, "v1")
	a.eu.Get("apps/v1", "Deployment", "web-canary")
	idle[0].Runs("shop:v1")
	caches[1].SetImage("cache:v2") // the release has no part in this workload, so that is no drift
	r1.Advance(2).Want(harness.OK)
	r1.Advance(3).Want(harness.OK)
	a.runs("v2", "cache")
	idle[0].Runs("shop:v2")

	one(r1, "eu", "deployment/cache").Input("release", "").Plan("").Undo().Want(harness.OK)
	a.runs("v1", "cache")
	idle[1].Runs("shop:v1")
	caches[0].Runs("cache:v1")
	caches[1].Runs("cache:v2")

	r2 := r1.Input("release", "r2").Image("shop:v1")
	r2.Advance(1).Want(harness.Unchanged).Phase("Completed").Says("changes nothing")
	r2.Advance(2).Want(harness.Unchanged).WroteNothing()
}

func TestRollbackOnFailureTakesEveryTargetBack(t *testing.T) {
	a := newSmall(t, nil)
	a.us.Declare("shop:v2", sandbox.NoPull)
	a.release("r1").Image("shop:v2").Input("rollback-on-failure", "true").AdvanceAll().Want(harness.Unhealthy).Phase("RolledBack").Says("every target")
	a.within(1, "v1")
	a.runs("v1")
}

func TestAListThatIsWrongAnywhereWritesNothing(t *testing.T) {
	a := newSmall(t, []string{"worker"})
	r1 := a.release("r1").Image("shop:v2").Advance(1)
	show := func(r *harness.Result) { t.Log(r.WroteNothing().Message) }
	show(r1.Image("shop:v2, shopp:v2, sidecar=proxy:v2").Want(harness.Invalid).Says("repository shopp", `container "sidecar"`))
	show(r1.Input("context", "eu,ap,us").Want(harness.Invalid).Says(`no context "ap"`))
	show(r1.Input("workload", "deployment/web,deploy/web,job/x").Want(harness.Invalid).Says("twice", `"job"`))
	show(r1.Input("workload", "cronjob/sweep").Input("context", "eu").Want(harness.Invalid).Says("together with"))
	show(r1.Contexts(map[string]*harness.Env{"eu": a.eu, "us": a.eu}).Want(harness.Invalid).Says("the same"))
	show(r1.Image("").Manifest(deployment("web").YAML()).Want(harness.Invalid).Says("no deployment/worker", "no cronjob/sweep"))

	a.batched[0].Patch("{spec: {paused: true}}")
	one(a.release("other"), "us", "deployment/worker").Init().Want(harness.OK)
	show(r1.Want(harness.Refused).Says("[eu] deployment/web is paused", "[us] deployment/worker is held by release other"))
	a.us.Delete("apps/v1", "Deployment", "web")
	show(r1.Want(harness.Refused).Says("[us] deployment/web was not found"))
}

func TestTheTargetsOfAReleaseCannotChange(t *testing.T) {
	a := newSmall(t, []string{"worker"})
	r1 := a.release("r1").Image("shop:v2")
	r1.Input("workload", "deployment/web,cronjob/sweep").Advance(1).Want(harness.OK)
	r1.Advance(2).Want(harness.Refused).Says("started without deployment/worker").WroteNothing()
	r1.Input("workload", "").Input("selector", "part-of=shop").Advance(2).Want(harness.OK).Logs("deployment/worker on eu is left out")
	a.batched[2].Within(harness.Bounds{New: 0, Ready: 4})

	// Another kubeconfig has other names, and may have the same name for another cluster.
	elsewhere := one(r1, "eu", "deployment/web").Status()
	elsewhere.Contexts(map[string]*harness.Env{"eu": a.eu}).Want(harness.Error).Says(`no context "us"`)
	elsewhere.Contexts(map[string]*harness.Env{"eu": a.eu, "us": a.eu}).Want(harness.Error).Says("does not have that workload")
	renamed := elsewhere.Contexts(map[string]*harness.Env{"paris": a.eu, "ohio": a.us}).Input("context", "paris,ohio")
	renamed.Want(harness.OK).Says("all 4 targets")
	a.us.Delete("batch/v1", "CronJob", "sweep")
	elsewhere.Rollback().Want(harness.OK).Logs("cronjob/sweep on us is left out")
	a.batched[1].Runs("shop:v1")
}
