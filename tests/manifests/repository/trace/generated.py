"""Random kustomizations in which every value is written once, so that a field's value tells which line set it."""

import random
from itertools import count

import yaml

NAMES = ("web", "api")
CONTAINERS = ("app", "proxy", "log")


class Dumper(yaml.SafeDumper):
    def represent_str(self, text):
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


Dumper.add_representer(str, Dumper.represent_str)


def dump(*documents):
    return yaml.dump_all(documents, Dumper=Dumper, sort_keys=False)


class Repository:
    """A base, two overlays on top of each other, and Components. `files` has their text, and `top` is to be built."""

    def __init__(self, seed):
        self.random, self.numbers, self.files = random.Random(seed), count(70_001), {}
        objects = [self.workload(name) for name in NAMES]
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.files["base/all.yaml"] = dump(listed) if self.sometimes() else dump(*objects)
        generator = {"name": "settings", "literals": [f"a={self.word()}", f"b={self.word()}"], "envs": ["c.env"]}
        self.files["base/c.env"] = f"# note\nc={self.word()}\n"
        self.kustomization("base", {"resources": ["all.yaml"], "configMapGenerator": [generator]})
        for below, folder in (("base", "middle"), ("middle", "top")):
            settings = {"resources": [f"../{below}"]}
            if self.sometimes():
                component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"}
                self.kustomization(f"{folder}-part", component)
                settings["components"] = [f"../{folder}-part"]
            if self.sometimes():
                literals = [f"{self.random.choice('acd')}={self.word()}"]
                settings["configMapGenerator"] = [{"name": "settings", "behavior": "merge", "literals": literals}]
            self.kustomization(folder, settings)

    def sometimes(self):
        return self.random.random() < 0.4

    def word(self):
        return f"v{next(self.numbers)}"

    def container(self, name):
        env = [{"name": key, "value": self.word()} for key in self.random.sample("ABC", 2)]
        fields = {"image": f"{name}:{self.word()}", "workingDir": self.word(), "args": [self.word()], "env": env}
        return {"name": name, **fields, "securityContext": {"runAsUser": next(self.numbers)}}

    def deployment(self, name, containers, **metadata):
        spec = {"replicas": next(self.numbers), "template": {"spec": {"containers": containers}}}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, **metadata}, "spec": spec}

    def workload(self, name):
        containers = [self.container(each) for each in self.random.sample(CONTAINERS, 2)]
        return self.deployment(name, containers, labels={"tier": name, "team": self.word()})

    def merge_patch(self, name):
        containers = [self.container(each) for each in self.random.sample(CONTAINERS, self.random.randint(1, 2))]
        for container in containers:
            for key in self.random.sample(["workingDir", "args", "securityContext", "image"], 2):
                del container[key]
            if self.random.random() < 0.15:
                container["$patch"] = "replace"
        return self.deployment(name, containers)

    def json_patch(self):
        at = f"/spec/template/spec/containers/{self.random.randint(0, 1)}"
        operations = [
            {"op": "add", "path": f"{at}/image", "value": f"app:{self.word()}"},
            {"op": "add", "path": f"{at}/env/0", "value": {"name": f"N{len(self.files)}{self.random.random()}"}},
            {"op": "replace", "path": "/spec/replicas", "value": next(self.numbers)},
            {"op": "copy", "from": f"{at}/env/1", "path": f"{at}/spare"},
            {
                "op": "add",
                "path": at[:-1] + self.random.choice("0-"),
                "value": self.container(f"c{self.random.random()}"),
            },
        ]
        return self.random.sample(operations, 2)

    def target(self):
        name = self.random.choice(NAMES)
        selectors = [{}, {"name": name}, {"name": ".*" + name[1:]}, {"labelSelector": f"tier in ({name}),team"}]
        return {"kind": "Deployment", **self.random.choice([*selectors, {"labelSelector": f"tier!={name}"}])}

    def patch(self, folder):
        if self.sometimes():
            text, entry = dump(self.json_patch()), {"target": self.target()}
        elif self.sometimes():
            text, entry = dump(self.merge_patch("any")), {"target": self.target()}
        else:
            text, entry = dump(self.merge_patch(self.random.choice(NAMES))), {}
        if self.sometimes():
            return {**entry, "patch": text}
        name = f"patch{len(self.files)}.yaml"
        self.files[f"{folder}/{name}"] = text
        return {**entry, "path": name}

    def kustomization(self, folder, settings):
        extras = {
            "namePrefix": f"{folder}-",
            "nameSuffix": "-x",
            "namespace": folder,
            "images": [{"name": self.random.choice(CONTAINERS), "newTag": self.word()}],
            "replicas": [{"name": self.random.choice(NAMES), "count": next(self.numbers)}],
            "labels": [{"pairs": {"team": self.word()}, "includeTemplates": self.sometimes()}],
            "commonLabels": {"owner": self.word()},
            "commonAnnotations": {"note": self.word()},
        }
        settings |= {key: value for key, value in extras.items() if self.sometimes()}
        settings["patches"] = [self.patch(folder) for _ in range(self.random.randint(0, 2))]
        self.files[f"{folder}/kustomization.yaml"] = dump(settings)
