package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/plan"
	"github.com/org/batch-release-action/internal/record"
)

// Joined is a job's members, made into one release.
type Joined struct {
	// Requests has one for each member, and nil for one that the job leaves out.
	Requests []*Request
	Warnings []string
	// Errors are all that is wrong with the members as a whole. With any, the job writes nothing.
	Errors []error
}

// Join gives each member its part of the job. several is false for a job with one target and no other that it has had to leave out.
// newID is for a release that starts without an id.
func Join(members []Member, several bool, newID string) Joined {
	joined := Joined{Requests: make([]*Request, len(members))}
	releases := namedReleases(members)
	var kept []Member
	var requests []*Request
	for i, m := range members {
		e := releaseOf(m, releases)
		if why := leftOut(m, e, releases); why != "" {
			joined.Warnings = append(joined.Warnings, fmt.Sprintf("%s is left out, because %s", m.Title(), why))
			continue
		}
		joined.Requests[i] = new(m.Request)
		kept, requests = append(kept, m), append(requests, joined.Requests[i])
		if several {
			joined.Requests[i].Group = &Group{HasVersion: m.Request.Version.Given()}
			joined.Errors = append(joined.Errors, checkMember(m, e, releases, kept)...)
		}
	}
	joined.Errors = append(joined.Errors, assignImages(kept, requests)...)
	joined.Errors = append(joined.Errors, checkImagesReachAll(kept, requests)...)
	if !several || len(kept) == 0 {
		return joined
	}

	whole := Group{Targets: clustersOf(kept)}
	whole.Workloads, whole.AccessFlags = commandWords(kept, whole.Targets)
	others := kept[0].Request.Version.Others // what no target takes from the manifest
	for _, m := range kept {
		others = without(others, without(others, m.Request.Version.Others))
	}
	for i, m := range kept {
		group := requests[i].Group
		group.Targets, group.Workloads, group.AccessFlags = whole.Targets, whole.Workloads, whole.AccessFlags
		if e := releaseOf(m, releases); e != nil && (m.Request.Command != Undo || isUndoUnderWay(kept, e)) {
			group.ID, group.Completed = e.ID, completedAmong(kept, e)
		} else if first := kept[0]; m.Request.Command == Undo && first.Observation != nil {
			group.ID = identifyUndo(first.Request, first.record(), newID)
		}
		requests[i].SkipChecks, requests[i].Version.Others = checksToSkip(m, kept), others
		requests[i].Version.Config.Optional = optionalConfig(m, kept)
	}
	return joined
}

// releaseOf is the one of the named releases that a member belongs to, or nil.
func releaseOf(m Member, releases []*record.Entry) *record.Entry {
	if i := slices.IndexFunc(releases, m.isListedBy); i >= 0 {
		return releases[i]
	}
	return m.naming()
}

// isUndoUnderWay tells an undo's own release from the one that it is about to undo.
func isUndoUnderWay(members []Member, e *record.Entry) bool {
	return slices.ContainsFunc(members, func(m Member) bool { return m.own() != nil && m.own().ID == e.ID })
}

// completedAmong is Group.Completed. e may come from either side: from a target that has completed, or from one that has not.
func completedAmong(members []Member, e *record.Entry) *record.Entry {
	i := slices.IndexFunc(members, func(m Member) bool {
		return m.record().Open() != nil && m.record().Open().ID == e.ID && m.isListedBy(e)
	})
	if i < 0 {
		return nil
	}
	open := members[i].record().Open()
	for _, m := range members {
		if own := m.record().Find(e.ID); own != nil && own.Phase == record.Completed && own.Run.Attempt >= open.Run.Attempt && m.isListedBy(e) {
			return own
		}
	}
	return nil
}

// leftOut says why the job has nothing to do with a member. e is the member's release, or nil.
func leftOut(m Member, e *record.Entry, releases []*record.Entry) string {
	command, r := m.Request.Command, m.record()
	open := slices.IndexFunc(releases, func(e *record.Entry) bool { return !e.Phase.Ended() })
	switch {
	case m.Selected && e == nil && open >= 0 && len(releases[open].Targets) > 0:
		return fmt.Sprintf("release %s started without it", releases[open].ID)
	case m.Selected && command == Undo && len(releases) > 0 && !slices.ContainsFunc(releases, m.belongsTo):
		return fmt.Sprintf("release %s did not have it", releases[0].ID)
	case e == nil || !m.isListedBy(e):
	case command == Undo && e.Phase == record.Completed && e.Undoes == "" && r.Find(e.ID) != nil && r.Find(e.ID).Phase == record.RolledBack:
		return fmt.Sprintf("release %s was rolled back there", e.ID)
	case (command == Rollback || command == Abandon) && !m.Named && r.Open() != nil && r.Find(e.ID) == nil:
		return fmt.Sprintf("release %s never reached it, and release %s has it now", e.ID, r.Open().ID)
	}
	return ""
}

// checkMember refuses a member that cannot move with the others. earlier ends with the member itself.
func checkMember(m Member, e *record.Entry, releases []*record.Entry, earlier []Member) (errs []error) {
	if i := slices.IndexFunc(earlier, func(other Member) bool { return m.uid() != "" && other.uid() == m.uid() }); i >= 0 && i < len(earlier)-1 {
		return []error{outcome.Faults{{Path: "context", Problem: fmt.Sprintf("%s and %s lead to the same %s", earlier[i].Context, m.Context, m.name()), Remedy: "name each cluster once"}}}
	}
	if !m.Request.MovesTogether() && m.Request.Command != Plan || m.Observation == nil || len(releases) == 0 {
		return nil
	}
	first, r := releases[0], m.record()
	undoing := m.Request.Command == Undo && first.Phase == record.Completed
	switch last := r.LastCompleted(); {
	case undoing && undoMeans(m.Request, first) && !slices.ContainsFunc(releases, m.belongsTo):
		return []error{outcome.Refusef("release %s did not have %s; leave that one out", first.ID, m.Title())}
	case undoing && e != nil && m.isListedBy(e) && r.Open() == nil && (last == nil || last.ID != e.ID) && e.Undoes == "":
		return []error{outcome.Refusef("release %s has %d targets, and is no longer the last one of %s; undo takes back all or none, so start a release of the version that you want",
			e.ID, e.CountTargets(), m.Title())}
	case undoing:
	case !m.isListedBy(first) && m.own() != first && (!first.Phase.Ended() || r.Find(first.ID) == nil):
		return []error{outcome.Refusef("release %s started without %s, and its targets cannot change; leave that one out, or start a new release once this has ended", first.ID, m.Title())}
	// What a record lists is text from the cluster, and is no reason to start a release on a workload that the job does not name.
	case !m.Named && r.Find(first.ID) == nil && m.Request.Starts() && (last == nil || last.ID != first.Undoes):
		return []error{outcome.Refusef("release %s has not reached %s yet; name all of its workloads and contexts, as its first job did, or roll back", first.ID, m.Title())}
	}
	return nil
}

// checksToSkip leaves out the names that only other members have. One that none has stays, and is a fault.
func checksToSkip(m Member, all []Member) []string {
	has := func(m Member, name string) bool {
		open := m.record().Open()
		return open != nil && slices.Contains(open.Checks, name) || slices.ContainsFunc(checksOf(m.Request), func(c plan.Check) bool { return c.Name == name })
	}
	return slices.DeleteFunc(slices.Clone(m.Request.SkipChecks), func(name string) bool {
		return !has(m, name) && slices.ContainsFunc(all, func(other Member) bool { return has(other, name) })
	})
}

// commandWords name every target where the clusters all have the same workloads, and else the first that was claimed.
func commandWords(members []Member, clusters []record.Cluster) (workloads, flags []string) {
	first, names := members[0].Request, clusters[0].Names()
	var contexts []string
	for _, c := range clusters {
		if contexts = append(contexts, c.Context); !slices.Equal(c.Names(), names) || c.Namespace != clusters[0].Namespace || strings.Contains(c.Context, ",") {
			names = nil
		}
	}
	if len(names) == 0 {
		return []string{first.Workload.String()}, first.AccessFlags
	}
	if flags = slices.Clone(first.AccessFlags); len(clusters) > 1 {
		if i := slices.Index(flags, "--context"); i >= 0 {
			flags = slices.Delete(flags, i, i+2)
		}
		slices.Sort(contexts)
		flags = append(flags, "--context", strings.Join(contexts, ","))
	}
	return names, flags
}
