package live_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/org/batch-release-action/internal/live"
	"github.com/org/batch-release-action/internal/testkit"
)

func TestTroubleNamesTheContainerAndTheReason(t *testing.T) {
	pod := testkit.Pod()
	for name, c := range map[string]struct {
		pod  testkit.PodBuilder
		kind live.ProblemKind
		says string
	}{
		"failing its probe": {pod.Unready(), live.Starting, "container web: running, but not ready"},
		"being created":     {pod.Waiting("ContainerCreating", ""), live.Starting, "container web: ContainerCreating"},
		"unschedulable":     {pod.Unschedulable("0/3 nodes are available"), live.Unschedulable, "Unschedulable: 0/3 nodes are available"},
		"failed pull":       {pod.Waiting("ErrImagePull", "not found"), live.Misconfigured, "container web: ErrImagePull: not found"},
		"missing Secret": {pod.Waiting("CreateContainerConfigError", `secret "db" not found`), live.Misconfigured,
			`container web: CreateContainerConfigError: secret "db" not found`},
		"no command": {pod.Waiting("CreateContainerError", "failed to generate spec: no command specified"), live.Misconfigured,
			"container web: CreateContainerError: no command specified"},
		"no other words of a runtime": {pod.Waiting("CreateContainerError", "invalid argument hunter2"), live.Misconfigured,
			"container web: CreateContainerError: kubectl describe pod shows why"},
		"no expanded path": {pod.Waiting("CreateContainerConfigError", "error SubPath `/hunter2` must not be an absolute path"), live.Misconfigured,
			"container web: CreateContainerConfigError: error SubPath must not be an absolute path"},
		"crash loop, without its log": {pod.Crashing(137, 4), live.Crashed, "container web: CrashLoopBackOff, exit code 137 (Error), 4 restarts"},
	} {
		t.Run(name, func(t *testing.T) {
			problem := live.PodOf(c.pod.Obj()).Problem
			assert.Equal(t, c.kind, problem.Kind)
			assert.Equal(t, c.says, problem.String())
		})
	}
}

func TestAvailable(t *testing.T) {
	pod := testkit.Pod().Name("a").Revision("v2")
	for name, c := range map[string]struct {
		pod      testkit.PodBuilder
		minReady time.Duration
		want     bool
	}{
		"ready for long enough":            {pod.ReadyFor(10 * time.Second), 10 * time.Second, true},
		"ready too briefly":                {pod.ReadyFor(9 * time.Second), 10 * time.Second, false},
		"ready on a node whose clock runs": {pod.ReadyFor(-time.Minute), 0, true},
		"terminating":                      {pod.Terminating(), 0, false},
		"unready":                          {pod.Unready(), 0, false},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, live.PodOf(c.pod.Obj()).Available(c.minReady, testkit.Now))
		})
	}
}
