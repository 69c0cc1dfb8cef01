package record

import (
	"maps"
	"slices"
)

// Cluster is the targets of a release in one namespace of one cluster. The record of each target has all of them,
// so that a job that names one finds the others.
type Cluster struct {
	// Context is the name in the kubeconfig of the job that started the release. Server is the API server's host and port.
	Context   string `json:"context,omitempty"`
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	// Workloads has the beginning of each one's UID, which identifies it under another context's name and address too.
	Workloads map[string]string `json:"workloads"`
}

// UIDPrefix is as much of a UID as a Cluster keeps: a release can have 100 targets, each of which lists all.
func UIDPrefix(uid string) string { return uid[:min(len(uid), 8)] }

// Names are the workloads in order.
func (c Cluster) Names() []string { return slices.Sorted(maps.Keys(c.Workloads)) }

// SharesServer reports whether another cluster of the release has the same address, as behind Rancher, Teleport or a GitLab agent.
func (e Entry) SharesServer(c Cluster) bool {
	return slices.ContainsFunc(e.Targets, func(other Cluster) bool {
		return other.Server == c.Server && other.Namespace == c.Namespace && other.Context != c.Context
	})
}

// HasTargets reports whether the release is of just these workloads, whatever their clusters are called.
func (e Entry) HasTargets(clusters []Cluster) bool {
	return slices.Equal(identities(e.Targets), identities(clusters))
}

func identities(clusters []Cluster) (all []string) {
	for _, c := range clusters {
		for name, uid := range c.Workloads {
			all = append(all, name+" "+uid)
		}
	}
	slices.Sort(all)
	return all
}

// CountTargets is 0 for a release of one workload in one cluster.
func (e Entry) CountTargets() (count int) {
	for _, cluster := range e.Targets {
		count += len(cluster.Workloads)
	}
	return count
}

// Templates are the pod templates that no ReplicaSet or ControllerRevision is sure to keep.
type Templates struct {
	Stable map[string]any `json:"stable,omitempty"`
	New    map[string]any `json:"new,omitempty"`
}

// MaxTemplateBytes leaves room for two templates, that of an earlier release, and kubectl's own copy, in 256 KiB of annotations.
const MaxTemplateBytes = 48 << 10

// trimmed keeps the large fields only where a job can still need them: in the last release, in the one that undo takes back,
// and in the last that did not complete, whose ending may have missed a cluster.
func (r Record) trimmed() Record {
	toUndo, stopped := r.LastCompleted(), false
	for i := range slices.Backward(r.Ended) {
		entry := &r.Ended[i]
		switch {
		case entry == toUndo:
			entry.Templates.New = nil
			continue
		case entry.Phase != Completed && len(entry.Targets) > 0 && !stopped:
			stopped = true
		case i < len(r.Ended)-1:
			entry.Targets = nil
		}
		entry.Templates = Templates{}
	}
	return r
}
