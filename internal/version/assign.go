package version

import (
	"slices"
	"strings"
)

// Assign finds the containers that images are for: a named one goes to the container of that name, and a bare one to every
// other container that runs its repository. used says which of the images have found any.
func Assign(images, containers []Image) (own []Image, used []bool) {
	used = make([]bool, len(images))
	for _, container := range containers {
		i := slices.IndexFunc(images, func(image Image) bool { return image.Container == container.Container })
		if i < 0 {
			i = slices.IndexFunc(images, func(image Image) bool {
				return image.Container == "" && Repository(image.Ref) == Repository(container.Ref)
			})
		}
		if i >= 0 && !slices.ContainsFunc(own, func(image Image) bool { return image.Container == container.Container }) {
			own, used[i] = append(own, Image{Container: container.Container, Ref: images[i].Ref}), true
		}
	}
	return own, used
}

// TakesAnyImage reports whether images is one bare image, for a pod with one container.
func TakesAnyImage(images []Image, template map[string]any) bool {
	return len(images) == 1 && images[0].Container == "" && len(containersOf(template, "containers")) == 1
}

// OnlyContainer is the name of the container that takes any image, or empty where the pod has several.
func OnlyContainer(template map[string]any) string {
	if containers := containersOf(template, "containers"); len(containers) == 1 {
		return text(containers[0], "name")
	}
	return ""
}

// Repository is a reference without its tag and digest, and without what Docker Hub's names may leave out.
func Repository(ref string) string {
	name, _, _ := strings.Cut(ref, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") { // an earlier colon is a port's
		name = name[:colon]
	}
	for _, implied := range []string{"index.docker.io/", "docker.io/", "library/"} {
		name = strings.TrimPrefix(name, implied)
	}
	return name
}
