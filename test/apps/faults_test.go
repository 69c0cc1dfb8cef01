package apps

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/org/batch-release-action/test/harness"
	"github.com/org/batch-release-action/test/proxy"
	"github.com/org/batch-release-action/test/sandbox"
)

func green(t *testing.T, job harness.Job) *harness.Result {
	t.Helper()
	r := job.Run()
	require.Zero(t, r.Exit, r.Message)
	return r
}

// Each case plays release after release on the same targets, and kills its job one write later each time.
func TestAJobThatIsKilledAfterAnyWriteIsResumedOrRolledBack(t *testing.T) {
	sample := harness.NewSample(t)
	for row, killed := range []string{"init", "batch 1", "batch 2", "batch 3", "rollback", "finalize"} {
		for column, then := range []string{"again", "rollback"} {
			if killed == "rollback" && then == "rollback" || killed == "finalize" && testing.Short() {
				continue
			}
			t.Run(killed+" then "+then, func(t *testing.T) {
				a, stable := newSmall(t, nil), "v1"
				for k := 1; ; k++ {
					if !sample(row+column, k) || testing.Short() && k%2 != column {
						continue
					}
					tag := fmt.Sprint("v", k+1)
					r := a.release(fmt.Sprint("r", k)).Image("shop:" + tag)
					steps := map[string]harness.Job{
						"init": r.Init(), "batch 1": r.Advance(1), "batch 2": r.Advance(2), "batch 3": r.Advance(3), "rollback": r.Rollback(), "finalize": r.Finalize(),
					}
					passed := map[string]int{"batch 2": 1, "batch 3": 2, "rollback": 1, "finalize": 1}[killed]
					for n := 1; n <= passed; n++ {
						r.Advance(n).Want(harness.OK)
					}
					ended := !atWrite(steps[killed], k, (*harness.Running).Kill).Run().Killed
					batch := map[string]int{"batch 1": 1, "batch 2": 2, "batch 3": 3, "rollback": 1, "finalize": 3}[killed]
					if then == "again" {
						green(t, steps[killed])
					}
					a.within(batch, stable)
					switch back := one(r, "eu", "cronjob/sweep").Rollback(); {
					case batch == 3 && (then == "again" || back.Run().Result == harness.Refused): // a target has completed
						stable = tag
					case batch <= 1 && killed != "rollback": // the first claim may be anywhere
						green(t, r.Rollback())
					default:
						green(t, back)
					}
					a.runs(stable)
					if a.baseline(); ended {
						return
					}
				}
			})
		}
	}
}

func TestAnUndoThatIsKilledAfterAnyWriteGoesOn(t *testing.T) {
	a, sample := newSmall(t, nil), harness.NewSample(t)
	for k, ended := 1, false; !ended; k++ {
		if !sample(0, k) || testing.Short() && k%4 != 0 {
			continue
		}
		a.release(fmt.Sprint("r", k)).Batches("100%").Image(fmt.Sprint("shop:v", k+1)).AdvanceAll().Want(harness.OK)
		undo := a.job().Input("release", fmt.Sprint("u", k)).Undo()
		ended = !atWrite(undo, k, (*harness.Running).Kill).Run().Killed
		green(t, undo)
		a.runs("v1")
	}
}

func TestRollbackOnFailureLeavesAReleaseThatATargetHasCompleted(t *testing.T) {
	a := newSmall(t, nil)
	r1 := a.release("r1").Batches("100%").Image("shop:v2").Input("rollback-on-failure", "true").Timeout("3s")
	const completes = `\"phase\":\"Completed\"`
	completed := make(chan struct{})
	failed := r1.AdvanceAll().Setup(func(r *harness.Running) {
		euHas := sync.OnceFunc(func() { close(completed) })
		r.Proxies["eu"].After(proxy.Applied().On("deployments").Having(completes), func(proxy.Request) { euHas() })
		r.Proxies["us"].Before(proxy.Is(proxy.Write).On("deployments").Having(completes).Nth(1), func(proxy.Request) {
			<-completed
			a.us.DeclareAll("shop:v2", sandbox.Crash)
			a.us.Eventually("the pods to crash", func() bool { return a.batched[1].Count().NewReady == 0 })
			a.batched[1].Patch("{metadata: {annotations: {seen: failing}}, spec: {revisionHistoryLimit: 20}}") // so that the write conflicts
		})
	}).Want(harness.Unhealthy).Says("too late for a rollback")
	t.Log(failed.Log)
	a.batched[0].Runs("shop:v2")
	assert.Equal(t, "shop:v2", a.batched[1].Template().Spec.Containers[0].Image)

	r1 = r1.Input("rollback-on-failure", "").Timeout("")
	r1.Rollback().Want(harness.Refused).Says("undo")
	r1.Undo().Want(harness.OK)
	assert.Equal(t, "shop:v1", a.batched[1].Template().Spec.Containers[0].Image)
	a.batched[0].Runs("shop:v1")
}

func TestOfTwoOverlappingRunsOneWinsAndTheOtherLeavesNothing(t *testing.T) {
	t.Parallel()
	t.Run("with two ids", func(t *testing.T) { overlap(t, "first", "second") })
	t.Run("with one id, as in one GitHub run", func(t *testing.T) { overlap(t, "same", "same") })
}

func overlap(t *testing.T, first, second string) {
	a := newSmall(t, []string{"api", "mail"})
	// Neither makes its first write before both have checked every target. Each then claims one of its own first.
	var checked sync.WaitGroup
	checked.Add(2)
	start := func(id, workloads string) *harness.Running {
		arrive := sync.OnceFunc(func() { checked.Done(); checked.Wait() })
		return a.release(id).Input("workload", workloads).Image("shop:" + id).Advance(1).Setup(func(r *harness.Running) {
			for _, p := range r.AllProxies() {
				p.Before(proxy.Is(proxy.Write), func(proxy.Request) { arrive() })
			}
		}).Start()
	}
	runs := []*harness.Running{start(first, "deployment/api,deployment/web"), start(second, "deployment/mail,deployment/web")}
	results := []*harness.Result{runs[0].Wait(), runs[1].Wait()}
	winner, loser, own := first, results[1], a.batched[4:6]
	if results[0].Exit != 0 {
		winner, loser, own = second, results[0], a.batched[2:4]
	}
	assert.Equal(t, 3, results[0].Exit+results[1].Exit, "one is green and the other refused")
	t.Log(loser.Want(harness.Refused).Says("held by", "release "+winner).Logs("give up the claim").Log)
	for _, w := range own {
		w.Within(harness.Bounds{New: 0, Ready: 4})
		assert.JSONEq(t, `{"format": 2}`, w.Get().GetAnnotations()[harness.RecordAnnotation])
	}
	one(a.release(winner), "eu", "deployment/web").Rollback().Want(harness.OK)
	a.runs("v1")
}

func TestNoTargetPassesOrCompletesWhileAnotherIsNotReady(t *testing.T) {
	a := newSmall(t, nil)
	r1 := a.release("r1").Image("shop:v2").Timeout("4s")
	a.us.Declare("shop:v2", sandbox.NeverReady)
	r1.AdvanceAll().Want(harness.Unhealthy).Says("[us] deployment/web made no progress")
	a.within(1, "v1")
	assert.NotContains(t, a.batched[0].Get().GetAnnotations()[harness.RecordAnnotation], `"passed"`)

	a.us.DeclareAll("shop:v2", sandbox.Healthy)
	r1.Timeout("").Advance(1).Want(harness.OK)
	a.us.Declare("shop:v2", sandbox.NeverReady)
	stuck := r1.Finalize().Want(harness.Unhealthy)
	assert.Equal(t, "Finalizing", phasesOf(t, stuck)["eu deployment/web"])
	r1.Timeout("").Rollback().Want(harness.OK)
	a.runs("v1")
}

func TestAnAPIServerIsAwayDuringABatchAndDuringARollback(t *testing.T) {
	a := newSmall(t, nil, harness.OwnCluster(sandbox.Options{}))
	r1 := a.release("r1").Image("shop:v2")
	r1.Advance(1).Want(harness.OK)

	var stopped sync.WaitGroup
	stopped.Add(1)
	running := r1.Advance(2).Setup(func(r *harness.Running) {
		r.Proxies["us"].After(proxy.Applied().Nth(1), func(proxy.Request) { a.us.StopAPIServer(); stopped.Done() })
	}).Start()
	stopped.Wait()
	running.Await("eu to have its pods", func() bool { return a.batched[0].Count().NewReady == 2 })
	assert.Contains(t, a.batched[0].Get().GetAnnotations()[harness.RecordAnnotation], `"passed":1`)
	require.NoError(t, a.us.StartAPIServer(a.us.Ctx))
	running.Wait().Want(harness.OK)
	a.at(2, "v1")

	a.us.StopAPIServer()
	t.Log(one(r1, "eu", "deployment/web").Rollback().Timeout("5s").Want(harness.Error).Says("[us]", "2 RolledBack").Log)
	a.batched[0].Runs("shop:v1")
	require.NoError(t, a.us.StartAPIServer(a.us.Ctx))
	a.us.Eventually("the Roles to hold again", func() bool { return r1.Status().Run().Exit == 0 })
	one(r1, "us", "deployment/web").Advance(3).Want(harness.Refused).Says("RolledBack").WroteNothing()
	one(r1, "eu", "deployment/web").Rollback().Want(harness.OK)
	a.runs("v1")
}
