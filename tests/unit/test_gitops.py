"""The parts of the Argo CD and Flux sources that need no cluster."""

import subprocess
import threading
from pathlib import Path

import pytest

import kdrift_nb as kd
from kdrift_nb.api.source_entries import source_of
from kdrift_nb.cli import main
from kdrift_nb.deployers.jq_paths import Each, Where, parse_selections
from kdrift_nb.io.runtime import Once
from kdrift_nb.model.keys import Gvk, Ref
from kdrift_nb.sources.flux.ignore_targets import ignores_for
from kdrift_nb.sources.gitops.addresses import Address, AllowedUrls, without_credentials
from kdrift_nb.sources.gitops.fetching import Downloads, Fetcher
from kdrift_nb.sources.gitops.git import Clone, Export
from kdrift_nb.sources.gitops.kustomize_inputs import Inputs
from kdrift_nb.sources.gitops.repositories import repository_name


@pytest.mark.parametrize(
    ("text", "selections"),
    [
        ("/metadata/annotations/a~1b~0c", [("metadata", "annotations", "a/b~c")]),
        ("", [()]),
        ('.data."a.b"', [("data", "a.b")]),
        (' .data["a\\"b"]\n', [("data", 'a"b')]),
        (".webhooks[]?.clientConfig", [("webhooks", Each(), "clientConfig")]),
        (".a[0] | .b, .c", [("a", "0", "b"), ("a", "0", "c")]),
        (
            '.a | .[] | select(.b.c == "x" and .d == 1).e',
            [("a", Each(), Where(("b", "c"), "x"), Where(("d",), 1), "e")],
        ),
        ('.a[] | select((.b // "x") == "y")', [("a", Each(), Where(("b",), "y", "x"))]),
        ('.finalizers[] | select(. == "x")', [("finalizers", Each(), Where((), "x"))]),
    ],
)
def test_pointers_and_jq_paths(text, selections):
    assert list(parse_selections(text)) == selections


@pytest.mark.parametrize(
    "text",
    [
        ".",
        "..",
        "spec",
        ".a |",
        ".a-b",
        ".a[-1]",
        ".a[1:2]",
        '.a | select(.b != "x")',
        ".a | select(. == {})",
        ".a | keys",
        '.a."\\(.b)"',
        '.a[] | select(.b == "x" or .b == "y")',
    ],
)
def test_any_other_jq_is_not_understood(text):
    assert parse_selections(text) is None


@pytest.mark.parametrize(
    "url",
    [
        "https://git.test.example/Team/app.git",
        "https://user:token@git.test.example:443/team/app/",
        "git@git.test.example:team/app.git",
        "ssh://git@git.test.example:22/team/app",
        "git.test.example/team/app",
    ],
)
def test_the_urls_of_one_repository_have_one_name(url):
    assert repository_name(url) == "git.test.example/team/app"


@pytest.mark.parametrize(
    ("target", "is_selected"),
    [
        ({}, True),
        ({"kind": "Deploy.*", "group": "apps", "name": "web|db"}, True),
        ({"name": "we"}, False),
        ({"labelSelector": "tier in (a, b),team=x,!gone"}, True),
        ({"labelSelector": "tier notin (a)"}, False),
        ({"labelSelector": "team!=x"}, False),
        ({"annotationSelector": "team"}, False),
    ],
)
def test_a_flux_target(target, is_selected):
    ref, body = (
        Ref(Gvk("apps", "v1", "Deployment"), "shop", "web"),
        {"metadata": {"labels": {"tier": "a", "team": "x"}}},
    )
    assert bool(list(ignores_for([{"paths": ["/a"], "target": target}], ref, body))) == is_selected


@pytest.mark.parametrize("target", [{"name": "("}, {"labelSelector": "size > 1"}])
def test_a_flux_target_that_cannot_be_read_ignores_nothing(target):
    [ignore] = ignores_for([{"paths": ["/a"], "target": target}], Ref(Gvk("", "v1", "Pod"), "", "it"), {})
    assert (ignore.selections, ignore.untranslated) == ((), [{"target": target}])


NO_DOWNLOADS = Downloads(Fetcher(AllowedUrls(()), Path(), None), is_deployed=False)


def exported(folder, files, script="true"):
    for name, text in files.items():
        (folder / "git" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "git" / name).write_text(text)
    commit = "git add -A && git -c user.name=test -c user.email=test@test.example commit -qm Change"
    subprocess.run(["bash", "-ec", f"git init -q && {script} && {commit}"], cwd=folder / "git", check=True)
    clone = Clone(folder / "git")
    (folder / "export").mkdir()
    return Export.of(clone, clone.commit_of("HEAD"), (folder / "export").resolve())


def test_an_export_has_the_files_as_they_are_stored(tmp_path, monkeypatch):
    files = {".gitattributes": "a export-ignore\nb export-subst\n", "a": "1", "b": "$Format:%H$", "ü d/c\n": ""}
    export = exported(tmp_path, files, "ln -s a inside && ln -s ../.. outside && ln -s outside/x chained").whole()
    assert {export.name_of(file): file.read_text() for file in export.files} == files
    assert ([link.name for link in export.links], sorted(gap.name for gap in export.gaps)) == (
        ["inside"],
        ["chained", "outside"],
    )
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "elsewhere"))
    assert Clone(tmp_path / "git").commit_of("HEAD") == export.commit
    assert Clone(tmp_path / "git").commit_of("--all") is None


def written(export):
    return sorted(export.name_of(path) for path in export.root.rglob("*") if not path.is_dir())


def test_an_export_writes_only_what_is_asked_for(tmp_path):
    export = exported(tmp_path, dict.fromkeys(["apps/a/x", "apps/a/y/z", "apps/ab/x", ":(top)*/x", "v", "w"], ""))
    export.resolved("../../v", export.folder("apps/a"))
    assert not export.resolved("absent/deep", export.folder(":(top)*") / "..").exists()
    assert written(export) == [":(top)*/x", "apps/a/x", "apps/a/y/z", "v"]
    assert sorted(map(export.name_of, export.whole().files)) == written(export)
    assert len(written(export)) == 6


@pytest.mark.parametrize(
    ("script", "path"), [("ln -s ../b/x a/link", "a"), ("ln -s b link", "link/x"), ("ln -s ../b a/link", "a/link/x")]
)
def test_an_export_follows_a_link_to_what_it_has_not_written(tmp_path, script, path):
    export = exported(tmp_path, {"a/x": "", "b/x": "found"}, script)
    found = export.resolved(path, export.root)
    assert (found / "link" if found.is_dir() else found).read_text() == "found"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"mkdir a/in && git update-index --add --cacheinfo 160000,{'1' * 40},a/in", "a/in is a submodule"),
        ("ln -s ../.. a/in", "a/in is a link that leads out"),
    ],
)
def test_a_path_through_a_gap_is_refused_before_its_folder_is_written(tmp_path, script, words):
    export = exported(tmp_path, {"a/x": ""}, script)
    with pytest.raises(kd.KdriftError, match=words):
        export.resolved("a/in/values.yaml", export.root)


@pytest.mark.parametrize(
    ("paths", "differs"),
    [
        (["."], True),
        (["a"], True),
        (["a", "a/same"], True),
        (["a/b/x"], True),
        (["a/same", "c", "absent"], False),
        ([], False),
    ],
)
def test_a_change_is_found_from_any_folder_of_the_clone(tmp_path, paths, differs):
    first = exported(tmp_path, {"a/b/x": "1", "a/same": "", "c/x": ""}).commit
    (tmp_path / "export").rmdir()
    second = exported(tmp_path, {"a/b/x": "2"}).commit
    assert Clone(tmp_path / "git/c").differs_at(paths, first, second) == differs


def test_a_folder_that_holds_a_submodule_is_not_whole(tmp_path):
    export = exported(
        tmp_path, {"app/a": ""}, f"mkdir app/sub && git update-index --add --cacheinfo 160000,{'1' * 40},app/sub"
    )
    export.check_is_whole(export.folder("app"), recurse=False)
    with pytest.raises(kd.KdriftError, match="app/sub is a submodule"):
        export.check_is_whole(export.folder("app"))


def test_every_input_of_a_kustomization_is_found(tmp_path):
    kustomization = """
        resources: [../base, "icon@2x/a.yaml"]
        patches: [{path: patch.yaml}, {patch: "kind: A\\n"}]
        configMapGenerator: [{name: a, files: [key=file], envs: [env]}]
        transformers: [../plugins]
    """
    needed = {"app/kustomization.yaml": kustomization, "base/kustomization.yml": "resources: [b.yaml, ../app]"}
    needed |= {
        "plugins/kustomization.yaml": "resources: [p.yaml]",
        "plugins/p.yaml": "{kind: PatchTransformer, path: of-plugin}",
    }
    needed |= dict.fromkeys(
        ("app/icon@2x/a.yaml", "app/patch.yaml", "app/file", "app/env", "app/of-plugin", "base/b.yaml"), ""
    )
    export = exported(tmp_path, needed | {"app/unused.yaml": ""})
    inputs = Inputs(export, NO_DOWNLOADS)
    inputs.add(".", export.folder("app"))
    assert sorted(map(export.name_of, inputs.files)) == sorted(needed)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("resources: ['https://git.test.example/a.yaml']", "needs https://git.test.example/a.yaml,"),
        ("Bases: ['git@git.test.example:team/app/base?ref=a']", "needs ssh://git.test.example/team/app,"),
        ("components: [github.com/team/app/deep/part]", "needs https://github.com/team/app,"),
        ("resources: ['git::https://git.test.example:8443/a/b/c.git/d']", "needs https://git.test.example:8443/a/b/c,"),
        ("resources: ['https://git.test.example/a/b/_git/c/d']", "needs https://git.test.example/a/b/_git/c,"),
        ("resources: ['https://git.test.example/a//b?ref=--upload-pack=x']", "names no commit"),
        ("resources: ['file:///etc//a']", "no URL of this kind"),
        ("transformers: ['{kind: PatchTransformer, path: \"http://git.test.example/a\"}']", "only the URLs of a"),
        ("generators: ['{kind: HelmChartInflationGenerator}']", "by a plugin"),
        ("patches: [{PATH: 'http://git.test.example/a'}]", "needs http://git.test.example/a,"),
        ("secretGenerator: [{files: [key=/etc/hostname]}]", "leads out"),
        ("resources: [deep/../../..]", "leads out"),
        ('patchesStrategicMerge: ["a\\n/../../../b"]', "leads out"),
        ("transformers: ['{kind: ReplacementTransformer, replacements: [{path: ../../a}]}']", "leads out"),
        ("transformers: [edited]", "edits the settings of plugins"),
    ],
)
def test_a_kustomization_reads_nothing_outside_its_commit(tmp_path, text, words):
    files = {"app/kustomization.yaml": text, "app/edited/kustomization.yaml": "patches: []", "a/b/c/d": ""}
    export = exported(tmp_path, files, "ln -s ../a/b/c app/deep")
    with pytest.raises(kd.KdriftError, match=words):
        Inputs(export, NO_DOWNLOADS).add(".", export.folder("app"))


@pytest.mark.parametrize(
    ("prefix", "url", "is_within"),
    [
        ("https://charts.test.example", "https://user:word@CHARTS.test.example:443/a", True),
        ("https://charts.test.example", "https://charts.test.example.other.example", False),
        ("https://charts.test.example", "https://charts.test.example@other.example", False),
        ("https://charts.test.example", "http://charts.test.example", False),
        ("registry.test.example/team/", "oci://registry.test.example/team/web", True),
        ("registry.test.example/team", "oci://registry.test.example/teams", False),
        ("ssh://git.test.example/team", "git@git.test.example:team/app.git", True),
        ("https://", "https://any.test.example", True),
    ],
)
def test_a_prefix_counts_by_whole_names(prefix, url, is_within):
    assert Address.of(url).starts_with(Address.of(prefix)) == is_within


@pytest.mark.parametrize(
    "rest", ["/team/../other", "/team/%2E%2e/other", "\\@other.example", "/a b", "#@other.example"]
)
def test_a_url_that_programs_may_read_otherwise_is_refused(rest):
    with pytest.raises(kd.KdriftError, match="not a plain URL"):
        Address.of(f"https://charts.test.example{rest}")


def test_a_message_loses_the_credentials_in_its_urls():
    message = 'Get "https://a:word@b.test.example/c.tgz?X-Signature=word": timeout. Is it up?'
    assert without_credentials(message) == 'Get "https://b.test.example/c.tgz": timeout. Is it up?'


def test_threads_share_one_call():
    calls, gate = [], threading.Event()
    once = Once(lambda key: (calls.append(key), gate.wait()))
    threads = [threading.Thread(target=once, args=(number % 2,)) for number in range(8)]
    for thread in threads:
        thread.start()
    gate.set()
    for thread in threads:
        thread.join()
    assert sorted(calls) == [0, 1]


@pytest.mark.parametrize("call", [kd.argocd, kd.flux])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"revision": "HEAD"}, "Give repo"),
        ({"repo": ".", "revision": 7}, "Git ref as text"),
        ({"repo": ["a"]}, "path"),
        ({"repo": {1: "a"}}, "URLs"),
        ({"fetch": "false"}, "true, false, or a list"),
        ({"fetch": [7]}, "takes text"),
        ({"exclude": [None]}, "takes text"),
        ({"hub": ""}, "empty"),
        ({"name": 7}, "must be text"),
    ],
)
def test_bad_arguments(call, arguments, words):
    with pytest.raises(kd.KdriftError, match=words):
        call(**arguments)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-f", "a", "--git-repo", "."], "apply to --argocd and --flux"),
        (["--flux", "--repo", "."], "--git-repo"),
        (["-f", "a", "--no-fetch"], "apply to --argocd and --flux"),
        (["--argocd", "--destination", ""], "empty"),
        (["--flux", ""], "has no name"),
        (["--argocd", "--git-repo", "a", "--git-repo", "b"], "more than once"),
        (["--argocd", "--git-repo", ".", "--revision", ""], "empty"),
    ],
)
def test_bad_flags(capsys, flags, words):
    assert main(["audit", *flags]) == 2
    assert words in capsys.readouterr().err


def test_a_projects_clones_start_at_its_folder(tmp_path):
    by_url = source_of({"argocd": {"repo": {"https://git.test.example/a": "deploy"}}}, tmp_path)
    assert by_url.source.wanted.clones == {"git.test.example/a": tmp_path / "deploy"}
    assert list(source_of({"flux": {"repo": "."}}, tmp_path).source.wanted.clones.values()) == [tmp_path]
