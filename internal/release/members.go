package release

import (
	"cmp"
	"slices"

	"github.com/org/batch-release-action/internal/record"
	"github.com/org/batch-release-action/internal/version"
	"github.com/org/batch-release-action/internal/workload"
)

// Member is a target of a job before the job has done anything: one that it was given, or one that a record lists.
type Member struct {
	Request                    Request
	Context, Server, Namespace string
	// Named means that the job's inputs name it, and Selected that they do so by a selector.
	Named, Selected bool
	// Observation has the workload and its record. It is nil where they could not be read.
	Observation *Observation
}

func (m Member) name() string { return m.Request.Workload.String() }

func (m Member) uid() string {
	if m.Observation == nil {
		return ""
	}
	return string(m.Observation.workload.Object.GetUID())
}

func (m Member) record() record.Record {
	if m.Observation == nil {
		return record.Record{}
	}
	return m.Observation.record
}

// Title names the member among those of several clusters.
func (m Member) Title() string { return m.name() + " on " + cmp.Or(m.Context, m.Server) }

// isIn reports whether a cluster of a release lists the member. Kubeconfigs differ and clusters can share an address, so the
// UID decides. Only a workload that is unread, or has been made again, goes by its context and address.
func (m Member) isIn(e *record.Entry, c record.Cluster) bool {
	hasUID := func(c record.Cluster) bool {
		return m.uid() != "" && c.Workloads[m.name()] == record.UIDPrefix(m.uid())
	}
	sameServer := m.Server == c.Server
	switch _, listed := c.Workloads[m.name()]; {
	case !listed || m.Namespace != c.Namespace:
		return false
	case slices.ContainsFunc(e.Targets, hasUID):
		return hasUID(c)
	case m.Context == c.Context:
		return sameServer || m.Observation == nil
	}
	return sameServer && !e.SharesServer(c) && (m.Observation == nil || !m.Named || m.record().Find(e.ID) != nil)
}

func (m Member) isListedBy(e *record.Entry) bool {
	return slices.ContainsFunc(e.Targets, func(c record.Cluster) bool { return m.isIn(e, c) })
}

// SortMembers puts them in the order of their claims, which has to be the same for every job, whatever its kubeconfig.
func SortMembers(a, b Member) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.name(), b.name()), cmp.Compare(a.uid(), b.uid()))
}

// containers are those that an image can be for: of the template that it goes on, and of the open release's new version.
func (m Member) containers() (template workload.Template, containers []version.Image) {
	if template = m.Request.Version.Template; template == nil && m.Observation != nil {
		template = m.Observation.workload.Template()
	}
	containers = version.ImagesOf(template)
	if open := m.record().Open(); open != nil {
		for _, image := range open.Images {
			if image.New != "" {
				containers = append(containers, version.Image{Container: image.Container, Ref: image.New})
			}
		}
	}
	return template, containers
}

// own is the release in the member's record that the job means, or nil.
func (m Member) own() *record.Entry {
	if m.Observation == nil {
		return nil
	}
	request := m.Request
	if request.Command == Abandon { // a lost release lists no targets
		request.Command = Rollback
	}
	_, containers := m.containers()
	if own, _ := version.Assign(request.Version.Images, containers); own != nil {
		request.Version.Images = own
	}
	id, _ := identify(request, Session{}, *m.Observation) // the member's own job reports the error
	return table{request: request, record: m.record(), id: id}.own()
}

// naming is the release whose targets are the job's too: its own, or the one that it would undo. It may be nil.
func (m Member) naming() *record.Entry {
	if own := m.own(); own != nil || m.Request.Command != Undo {
		return own
	}
	return m.record().LastCompleted()
}

// namedReleases are the releases that the named members mean, the open ones first. One that a member of an earlier one
// has is left out: that member was not claimed yet, and has an older release.
func namedReleases(members []Member) (releases []*record.Entry) {
	for _, open := range []bool{true, false} {
		for _, m := range members {
			if !m.Named || slices.ContainsFunc(releases, m.isListedBy) {
				continue
			}
			if e := m.naming(); e != nil && e.Phase.Ended() != open {
				releases = append(releases, e)
			}
		}
	}
	if len(releases) > 1 && members[0].Request.Command == Undo {
		return toUndo(releases, members[0])
	}
	return releases
}

// toUndo keeps of the named members' last releases the one that the job names, or for a selector the newest.
// Workloads that are named one by one, with no release, each undo their own.
func toUndo(releases []*record.Entry, m Member) []*record.Entry {
	named := slices.DeleteFunc(slices.Clone(releases), func(e *record.Entry) bool { return !undoMeans(m.Request, e) })
	switch {
	case len(named) > 0:
		return named
	case m.Selected && releases[0].Phase.Ended():
		return []*record.Entry{slices.MaxFunc(releases, func(a, b *record.Entry) int { return a.Started.Compare(b.Started) })}
	case m.Selected:
		return releases[:1]
	}
	return releases
}

// undoMeans reports whether an undo's release input names a release, or what that release undoes.
func undoMeans(request Request, e *record.Entry) bool {
	return request.Release != "" && (e.ID == request.Release || e.Undoes == request.Release)
}

// belongsTo is also true for a release of one target, which lists none.
func (m Member) belongsTo(e *record.Entry) bool { return m.isListedBy(e) || m.naming() == e }

// Unnamed is a target that a record lists and the job's inputs do not.
type Unnamed struct {
	Release  string
	Cluster  record.Cluster
	Workload string
	// Beside is a member in the same cluster, or -1.
	Beside int
	// SharesServer means that the address does not tell the cluster from another.
	SharesServer bool
}

// UnnamedTargets are those that the job has to add to its members.
func UnnamedTargets(members []Member) (unnamed []Unnamed) {
	for _, e := range namedReleases(members) {
		for _, c := range e.Targets {
			beside := slices.IndexFunc(members, func(m Member) bool { return m.isIn(e, c) })
			isThere := func(m Member) bool {
				return m.isIn(e, c) || beside >= 0 && m.Context == members[beside].Context && m.Namespace == c.Namespace
			}
			for _, name := range c.Names() {
				if !slices.ContainsFunc(members, func(m Member) bool { return m.name() == name && isThere(m) }) &&
					!slices.ContainsFunc(unnamed, func(u Unnamed) bool {
						return u.Workload == name && u.Cluster.Server == c.Server && u.Cluster.Context == c.Context && u.Cluster.Namespace == c.Namespace
					}) {
					unnamed = append(unnamed, Unnamed{Release: e.ID, Cluster: c, Workload: name, Beside: beside, SharesServer: e.SharesServer(c)})
				}
			}
		}
	}
	return unnamed
}

// clustersOf is the members as a record lists them.
func clustersOf(members []Member) (clusters []record.Cluster) {
	for _, m := range members {
		i := slices.IndexFunc(clusters, func(c record.Cluster) bool {
			return c.Server == m.Server && c.Namespace == m.Namespace && c.Context == m.Context
		})
		if i < 0 {
			i, clusters = len(clusters), append(clusters, record.Cluster{Context: m.Context, Server: m.Server, Namespace: m.Namespace, Workloads: map[string]string{}})
		}
		clusters[i].Workloads[m.name()] = record.UIDPrefix(m.uid())
	}
	return clusters
}
