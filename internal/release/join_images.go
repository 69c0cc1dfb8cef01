package release

import (
	"fmt"
	"slices"
	"strings"

	"github.com/org/batch-release-action/internal/outcome"
	"github.com/org/batch-release-action/internal/version"
)

// assignImages gives each request the images that are for its containers.
func assignImages(members []Member, requests []*Request) (errs []error) {
	if len(members) == 0 || len(members[0].Request.Version.Images) == 0 {
		return nil
	}
	images := members[0].Request.Version.Images
	oneWorkload := !slices.ContainsFunc(members, func(m Member) bool { return m.name() != members[0].name() })
	found, repositories := make([]bool, len(images)), []string{}
	for i, m := range members {
		template, containers := m.containers()
		if template == nil || oneWorkload && version.TakesAnyImage(images, template) { // an unread member may have the container
			found = slices.Repeat([]bool{true}, len(images))
			if oneWorkload {
				continue
			}
		}
		own, used := version.Assign(images, containers)
		if requests[i].Group == nil && slices.Contains(used, false) && (len(images) == 1 || !slices.ContainsFunc(images, isBare)) {
			return nil // applying them names the pod's containers
		}
		requests[i].Version.Images = own
		for k := range used {
			found[k] = found[k] || used[k]
		}
		for _, container := range containers {
			repositories = union(repositories, []string{container.Container + "=" + version.Repository(container.Ref)})
		}
	}
	has := "the containers are " + strings.Join(repositories[:min(len(repositories), 20)], ", ")
	for k, image := range images {
		switch {
		case found[k]:
		case isBare(image):
			errs = append(errs, outcome.Faults{{Path: "image", Problem: "no container runs the repository " + version.Repository(image.Ref), Remedy: "write container=" + image.Ref + "; " + has}})
		default:
			errs = append(errs, outcome.Faults{{Path: "image", Problem: fmt.Sprintf("no workload has a container %q", image.Container), Remedy: has}})
		}
	}
	return errs
}

func isBare(image version.Image) bool { return image.Container == "" }

// checkImagesReachAll refuses to start where a container gets an image in one cluster and none in another, as when each has
// its own registry. That cluster would be passed over, and stay on the old version under a green job.
func checkImagesReachAll(members []Member, requests []*Request) (errs []error) {
	gets := func(i int, container string) bool {
		return slices.ContainsFunc(requests[i].Version.Images, func(image version.Image) bool {
			if isBare(image) {
				template, _ := members[i].containers()
				return version.OnlyContainer(template) == container
			}
			return image.Container == container
		})
	}
	for i, m := range members {
		if open := m.record().Open(); !m.Request.Starts() || open != nil && open.Target.Digest != "" {
			continue
		}
		_, containers := m.containers()
		for _, c := range containers {
			for k, other := range members {
				if other.name() == m.name() && gets(k, c.Container) && !gets(i, c.Container) {
					errs = append(errs, outcome.Faults{{Path: "image",
						Problem: fmt.Sprintf("container %s of %s gets a new image, and that of %s, which runs %s, gets none", c.Container, other.Title(), m.Title(), version.Repository(c.Ref)),
						Remedy:  fmt.Sprintf("give an image for each repository, or write %s=IMAGE, or leave that context out", c.Container)}})
					break
				}
			}
		}
	}
	return errs
}
