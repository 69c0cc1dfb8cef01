package traffic

import (
	"fmt"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/org/batch-release-action/test/harness"
)

// freed asserts that the Service reaches every pod of an image, and that no object of the release is left.
func (s *shop) freed(image string) {
	s.t.Helper()
	s.Env.Eventually("the Service to reach "+image, func() bool { return maps.Equal(s.readyBehind("web"), map[string]int{image: s.replicas}) })
	assert.NotRegexp(s.t, `web-preview|web-canary|batch-release/original`, fmt.Sprint(s.Env.Snapshot()))
}

func TestAbandonFreesTheTrafficAfterAReplace(t *testing.T) {
	t.Parallel()
	for _, with := range []setup{{router: ingress, shape: rolling}, {router: weighted, shape: canary}, {router: virtualService, shape: statefulSet}} {
		t.Run(with.router.name, func(t *testing.T) {
			s := open(t, with)
			release := s.release("r1", tenth)
			release.Advance(1).Want(harness.OK)
			s.Env.Replace(with.workload.Replicas(s.replicas).Image("web:v2"))

			release.Rollback().Want(harness.Refused).Says("service/web", "abandon").WroteNothing()
			s.Release("r2").Image("web:v3").Batches("100%").AdvanceAll().Want(harness.Refused).WroteNothing()
			s.Job().Abandon().Want(harness.OK).Phase("Abandoned").Output("release", "r1").Logs("keeps its present template")
			s.freed("web:v2")
		})
	}
}

func TestACopyFromBeforeTheReleaseIsApplied(t *testing.T) {
	s := open(t, setup{router: httpRoute, shape: rolling})
	s.Release("r0").Image("web:v1").Batches("100%").AdvanceAll().Want(harness.Unchanged)
	saved := s.Saved()
	release := s.release("r1", tenth)
	release.Advance(1).Want(harness.OK)
	s.Env.Exec("kubectl", "apply", "-f", saved)

	release.Rollback().Want(harness.Refused).Says("record is lost").WroteNothing()
	release.Abandon().Want(harness.OK).Phase("Abandoned")
	s.freed("web:v1")
}

func TestAParkedWorkloadIsDeletedAndRestoredFromACopy(t *testing.T) {
	t.Parallel()
	for _, shape := range []shape{blueGreen, canary} {
		t.Run(shape.name, func(t *testing.T) {
			s := open(t, setup{router: httpRoute, shape: shape})
			release := s.release("r1", tenth)
			release.Advance(1).Want(harness.OK)
			saved := s.Saved()
			s.Env.Delete(s.APIVersion, s.Kind, s.Name)
			s.Env.Eventually("the pods to go", func() bool { return len(s.Pods()) == 0 })
			s.Env.Exec("kubectl", "create", "-f", saved)

			if shape.name == blueGreen.name { // the copy has the new template, and the stable one went with its ReplicaSet
				release.Rollback().Want(harness.Refused).Phase("RollingBack").Says("abandon")
				release.Abandon().Image("web:v1").Want(harness.OK)
			} else {
				release.Rollback().Want(harness.OK).Phase("RolledBack")
			}
			s.freed("web:v1")
		})
	}
}
