"""What helm-controller would install, upgrade and uninstall after a merge."""

import json

import pytest

import kdrift_nb as kd
from tests.gitops import GIT, changes, commit, data_of, declared, errors, flux_source, kustomization
from tests.harness import config_map, drift, everything_shown, merged, obj, verdicts, warned
from tests.registries import write_chart

PASSWORD = "plum-harbour-7203"
BLUE = {"colour": "blue"}
IN_GIT = {"spec": {"chart": "./chart", "sourceRef": GIT}}


def release(version="0.1.0", **spec):
    chart = {"spec": {"chart": "demo", "version": version, "sourceRef": {"kind": "HelmRepository", "name": "shelf"}}}
    spec = {"interval": "1m"} | ({} if "chartRef" in spec else {"chart": chart}) | spec
    return obj("HelmRelease", "app", "helm.toolkit.fluxcd.io/v2", spec=spec)


def deploy(flux, *objects, values=None, chart="chart", **history):
    """The Kustomization root declares these, of which one is the HelmRelease app."""
    flux.push(*objects, path="root")
    flux.reconcile("root")
    flux.fetched()
    flux.install(values, chart, **history)


def preview(flux, *objects, name=None, **options):
    flux.push(*objects, path="root")
    return flux.audit(name, revision="HEAD", **options)


@pytest.fixture
def repository(space, flux, shelf):
    write_chart(space, for_flux=True)
    shelf.publish("0.1.0")
    return flux_source("HelmRepository", "shelf", url=shelf.url)


def test_a_commit_that_causes_no_upgrade_fetches_nothing(flux, shelf, repository):
    holder, values_from = config_map("values", **{"values.yaml": "a: 1"}), [{"kind": "ConfigMap", "name": "values"}]
    deploy(flux, release(valuesFrom=values_from), repository, holder, values={"a": 1})
    changed = release(valuesFrom=values_from, timeout="9m"), merged(holder, {"data": {"unused": "1"}})
    assert changes(preview(flux, *changed, repository)) == {"app": "update", "values": "update"}
    assert shelf.requests == []


def test_new_values_and_a_new_version_whichever_is_named(space, flux, shelf, repository):
    deploy(flux, release(), repository)
    shelf.publish("0.2.0")
    for name in (None, "root", "app"):
        audit = preview(flux, release("0.2.0", values={"disk": False}), repository, name=name)
        assert changes(audit) == {"it": "update", "disk": "delete"} | ({} if name == "app" else {"app": "update"})
        assert drift(audit, "declared", "origin")["data.version"] == ("0.2.0", "source")
    assert changes(preview(flux, repository, name="app")) == dict.fromkeys(("app", "it", "disk"), "delete")


def test_a_range_keeps_the_deployed_version_until_the_commit_changes_it(flux, shelf, repository):
    deploy(flux, release("0.x"), repository)
    shelf.publish("0.2.0")
    assert "data.version" not in drift(preview(flux, release("0.x", values=BLUE), repository))
    assert declared(preview(flux, release(">=0.1.0"), repository), "data.version") == "0.2.0"


def test_the_record_stands_in_for_a_chart_that_stays(flux, repository):
    deploy(flux, release(), repository)
    assert declared(preview(flux, release(values=BLUE), repository, fetch=False), "data.colour") == "blue"
    assert "fetching is off" in errors(preview(flux, release("0.2.0"), repository, fetch=False))["app"]


def test_a_record_does_not_stand_in_for_a_chart_with_a_subchart(space, flux, repository):
    space.chart("chart/charts/part", [config_map("of-part")])
    deploy(flux, release(), repository)
    assert "fetching is off" in errors(preview(flux, release(values=BLUE), repository, fetch=False))["app"]


def test_values_win_in_fluxs_order_and_secret_ones_stay_hidden(space, flux, repository):
    deploy(flux, release(), repository)
    space.provide(obj("Secret", "secret", stringData={"colour": f"'{PASSWORD}'"}))
    holder = config_map("values", **{"values.yaml": "{colour: green, disk: false}"})
    values_from = [{"kind": "ConfigMap", "name": "values"}, {"kind": "Secret", "name": "absent", "optional": True}]
    audit = preview(flux, release(valuesFrom=values_from, values=BLUE), repository, holder)
    assert (declared(audit, "data.colour"), changes(audit)["disk"]) == ("blue", "delete")
    values_from.insert(0, {"kind": "Secret", "name": "secret", "valuesKey": "colour", "targetPath": "colour"})
    audit = preview(flux, release(valuesFrom=values_from, values=BLUE), repository, holder)
    assert declared(audit, "data.colour") == "(secret)"
    assert PASSWORD not in everything_shown(audit, space.folder)
    assert "is absent" in errors(preview(flux, release(valuesFrom=values_from), repository))["app"]


def test_encrypted_values_count_as_live_until_the_commit_changes_them(space, flux, repository):
    def secret(data):
        cipher = f"ENC[AES256_GCM,data:{data},iv:AAAA,tag:AAAA,type:str]"
        sops = {"mac": cipher, "version": "3.9.0", "encrypted_regex": "^(data|stringData)$"}
        space.write("git/root/secret.yaml", [obj("Secret", "values", stringData={"values.yaml": cipher}, sops=sops)])

    secret("AAAA")
    values_from = [{"kind": "Secret", "name": "values"}]
    deploy(flux, release(valuesFrom=values_from), repository)
    space.patch("secret/values", {"stringData": {"values.yaml": "disk: false"}}, "kustomize-controller")
    assert changes(preview(flux, release(valuesFrom=values_from, values=BLUE), repository))["disk"] == "delete"
    secret("BBBB")
    assert "encrypted values of Secret" in errors(preview(flux, release(valuesFrom=values_from), repository))["app"]


def test_post_renderers_and_common_metadata(flux, repository):
    deploy(flux, release(), repository)
    patch = {"target": {"kind": "ConfigMap"}, "patch": json.dumps([{"op": "add", "path": "/data/more", "value": "x"}])}
    changed = release(postRenderers=[{"kustomize": {"patches": [patch]}}], commonMetadata={"labels": {"team": "a"}})
    found = drift(preview(flux, changed, repository, name="app"), "declared")
    assert found == {"data.more": "x", "metadata.labels.team": "a"}


def test_values_that_the_charts_schema_refuses(space, flux, shelf, repository):
    deploy(flux, release(), repository)
    space.write("chart/values.schema.json", '{"properties": {"colour": {"enum": ["red"]}}}')
    shelf.publish("0.2.0")
    assert "colour" in errors(preview(flux, release("0.2.0", values=BLUE), repository))["app"]
    space.write("chart/values.schema.json", json.dumps({"$ref": f"{shelf.url}/schema.json"}))
    shelf.publish("0.3.0")
    assert declared(preview(flux, release("0.3.0", values=BLUE), repository), "data.colour") == "blue"
    assert "/schema.json" not in shelf.requests


def test_another_release_name_uninstalls_the_old_release_first(flux, repository):
    deploy(flux, release(), repository)
    audit = preview(flux, release(releaseName="next"), repository, name="app")
    assert changes(audit) == {"it": "replace", "disk": "replace"}
    with pytest.raises(kd.DriftError, match="disk"):
        audit.check(fail_on="data-loss")


def test_a_new_release_is_installed_with_its_crds(space, flux, shelf, repository):
    names = {"kind": "Bell", "plural": "bells"}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": "$NS.test.example", "scope": "Namespaced", "names": names, "versions": [version]}
    space.write(
        "chart/crds/bells.yaml",
        [obj("CustomResourceDefinition", "bells.$NS.test.example", "apiextensions.k8s.io/v1", spec=spec)],
    )
    shelf.publish("0.2.0")
    flux.push(repository, path="root")
    flux.reconcile("root")
    expected = dict.fromkeys(("app", "it", "disk", f"bells.{space.name}.test.example"), "create")
    assert changes(preview(flux, release("0.2.0"), repository)) == expected


def test_a_fetched_chart_reads_the_cluster_unless_the_commit_writes_a_template(space, flux, shelf, repository):
    copy = config_map("copy", a="{{ dig `data` `a` `none` (lookup `v1` `ConfigMap` .Release.Namespace `kept`) }}")
    space.write("chart/templates/lookup.yaml", [copy])
    shelf.publish("0.2.0")
    space.sh("rm chart/templates/lookup.yaml")
    space.provide(config_map("kept", a="live"))
    deploy(flux, release(), repository)
    audit = preview(flux, release("0.2.0"), repository)
    assert data_of(audit, "copy") == {"a": "live"}
    audit = preview(flux, release("0.2.0", values={"text": "{{ .Release.Name }}"}), repository)
    assert data_of(audit, "copy") == {"a": "none"}
    assert "`lookup`" in warned(audit, "not-compared")[0]["message"]


def test_a_chart_from_an_oci_repository_has_its_digest_in_its_version(space, flux, registry):
    def source(**ref):
        return flux_source("OCIRepository", "chart", url=f"{registry.url}/demo", insecure=True, ref=ref)

    write_chart(space, for_flux=True)
    first, chart_ref = registry.publish("0.1.0"), {"kind": "OCIRepository", "name": "chart"}
    space.sh(f"sed -i 's/0.1.0/0.1.0+{first[7:19]}/' chart/Chart.yaml")
    deploy(flux, release(chartRef=chart_ref), source(semver="0.x"), ociDigest=first)
    second = registry.publish("0.2.0")
    audit = preview(flux, release(chartRef=chart_ref, values=BLUE), source(semver="0.x"), name="app")
    assert drift(audit, "declared") == {"data.colour": "blue"}
    for ref in ({"tag": "0.2.0"}, {"semver": "0.2.x"}, {"tag": "0.1.0", "digest": second}):
        audit = preview(flux, release(chartRef=chart_ref), source(**ref), name="app")
        assert drift(audit, "declared") == {"data.version": f"0.2.0+{second[7:19]}"}


@pytest.mark.parametrize("kind", ["HelmChart", "ExternalArtifact"])
def test_a_chart_in_git_that_reaches_a_release_through_another_object(space, flux, kind):
    artifacts = [{"name": "chart", "copy": [{"from": "@repo/chart/**", "to": "@artifact/"}]}]
    space.provide(
        flux_source("HelmChart", "chart", chart="./chart", sourceRef=GIT, reconcileStrategy="Revision"),
        obj(
            "ArtifactGenerator",
            "charts",
            "source.extensions.fluxcd.io/v1beta1",
            spec={"sources": [GIT | {"alias": "repo"}], "artifacts": artifacts},
        ),
    )
    write_chart(space, "git/chart", for_flux=True)
    deploy(flux, release(chartRef={"kind": kind, "name": "chart"}), chart="git/chart")
    flux.push(config_map(), path="charts")
    assert changes(flux.audit(None, revision="HEAD")) == {}
    write_chart(space, "git/chart", colour="blue", for_flux=True)
    commit(space)
    assert changes(flux.audit(None, revision="HEAD")) == {"it": "update"}


def test_a_chart_in_git_with_values_files_and_with_another_name(space, flux):
    write_chart(space, "git/chart", for_flux=True)
    deploy(flux, release(chart=IN_GIT), chart="git/chart")
    space.write("git/more.yaml", "colour: green")
    audit = preview(flux, release(chart=merged(IN_GIT, {"spec": {"valuesFiles": ["./more.yaml"]}})), name="app")
    assert (declared(audit, "data.colour"), changes(audit)["disk"]) == ("green", "delete")
    space.sh("sed -i s/demo/renamed/ git/chart/Chart.yaml")
    assert changes(preview(flux, release(chart=IN_GIT))) == {"it": "replace", "disk": "replace"}


def test_new_values_reach_the_deployed_chart_where_the_commit_keeps_its_version(space, flux):
    write_chart(space, "git/chart", for_flux=True)
    deploy(flux, release(chart=IN_GIT), chart="git/chart")
    write_chart(space, "git/chart", config_map("later"), for_flux=True)
    audit = preview(flux, release(chart=IN_GIT, values=BLUE), name="app")
    assert changes(audit) == {"it": "update"}
    assert "only for a new version" in warned(audit, "not-compared")[0]["message"]


def test_a_release_that_moves_to_a_new_kustomization_of_another_name(flux, repository):
    deploy(flux, release(), repository)
    flux.push(release(values=BLUE), path="next")
    assert verdicts(preview(flux, kustomization("next"), repository))["app"][1] == "replace"


def test_the_record_of_a_release_does_not_hide_what_its_preview_drops(space, flux, repository):
    deploy(flux, release(), repository)
    flux.push(release(values={"disk": False}), repository, path="root")
    audit = kd.collect(kd.helm(), kd.flux("app", space.name, repo="git", revision="HEAD")).audit()
    assert verdicts(audit)["disk"] == ("orphaned", "delete")


def test_a_release_that_was_upgraded_by_hand_is_compared_with_fluxs_own_revision(space, flux, repository):
    deploy(flux, release(), repository)
    space.sh("helm upgrade app chart --set colour=blue --force-conflicts")
    assert drift(flux.audit(), "declared", "live")["data.colour"] == ("red", "blue")


def test_a_revision_that_previews_nothing(space, flux, repository):
    space.write("git/notes", "")
    commit(space)
    space.provide(release(), repository)
    flux.install(chart="chart")
    [message] = errors(flux.audit(revision="HEAD")).values()
    assert "The revision 'HEAD' was not previewed: none of the Flux" in message
