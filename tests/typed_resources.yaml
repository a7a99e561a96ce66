# One resource of each type, in the shape of Terraform's JSON syntax, where a block is a map or a list of maps.
# `edit` is a hand edit: its JSON pointer, its value, and the path of the one row of drift that it must give.
blocks:
  expression: &expression {key: zone, operator: In, values: [west, east, north]}
  selector: &selector {match_labels: {app: it}, match_expressions: *expression}
  term: &term {topology_key: zone, namespaces: [one, two, three], label_selector: *selector, namespace_selector: {}}
  affinity: &affinity
    required_during_scheduling_ignored_during_execution: *term
    preferred_during_scheduling_ignored_during_execution: {weight: 5, pod_affinity_term: *term}
  node_term: &node_term
    match_expressions: *expression
    match_fields: {key: metadata.name, operator: In, values: [node]}
  items: &items [{key: a, path: a, mode: "0400"}, {key: b, path: b}]
  downward_items: &downward_items
  - {path: name, mode: "0440", field_ref: {field_path: metadata.name}}
  claim: &claim
    access_modes: [ReadWriteOnce, ReadOnlyMany]
    storage_class_name: fast
    volume_mode: Filesystem
    resources: {requests: {storage: 1024Mi}, limits: {storage: 2Gi}}
    selector: *selector
  linux: &linux
    run_as_user: 0
    run_as_group: 1000
    se_linux_options: {level: "s0:c1", role: r, type: t, user: u}
    seccomp_profile: {type: Localhost, localhost_profile: own.json}
  pod: &pod
    automount_service_account_token: false
    enable_service_links: false
    termination_grace_period_seconds: 0
    dns_policy: None
    dns_config: {nameservers: [192.0.2.1], searches: [b.example, a.example], option: [{name: ndots, value: "2"}, {name: edns0}]}
    host_aliases: {ip: 192.0.2.2, hostnames: [b, a]}
    host_ipc: true
    host_pid: true
    hostname: own
    service_account_name: it
    subdomain: own
    node_selector: {disk_type: ssd}
    image_pull_secrets: [{name: b}, {name: a}]
    readiness_gate: {condition_type: example.com/ready}
    os: {name: linux}
    affinity:
      node_affinity:
        required_during_scheduling_ignored_during_execution: {node_selector_term: [*node_term, *node_term]}
        preferred_during_scheduling_ignored_during_execution: {weight: 1, preference: *node_term}
      pod_affinity: *affinity
      pod_anti_affinity: *affinity
    security_context:
      <<: *linux
      fs_group: 2000
      fs_group_change_policy: OnRootMismatch
      supplemental_groups: [30, 10, 200]
      sysctl: {name: net.ipv4.tcp_syncookies, value: "1"}
    toleration: [{key: a, operator: Exists, effect: NoExecute, toleration_seconds: 0}, {key: b, value: c}]
    topology_spread_constraint:
      {max_skew: 2, topology_key: zone, match_label_keys: [x, b, m], label_selector: *selector, min_domains: 2}
    init_container: {name: first, image: "first:1", restart_policy: Always, resources: {limits: {cpu: 500m, memory: 1Gi}}}
    container:
    - name: main
      image: "app:1"
      command: [sh, -c]
      args: [b, a, "0"]
      working_dir: /srv
      stdin: true
      tty: true
      port: [{container_port: 80, name: web}, {container_port: 53, protocol: UDP, host_port: 5353, host_ip: 127.0.0.1}]
      env:
      - {name: EMPTY, value: ""}
      - {name: COUNT, value: "0"}
      - {name: NODE, value_from: {field_ref: {field_path: spec.nodeName}}}
      - {name: CORES, value_from: {resource_field_ref: {resource: limits.cpu}}}
      - {name: MODE, value_from: {config_map_key_ref: {name: it, key: mode, optional: true}}}
      - {name: LOGIN, value_from: {secret_key_ref: {name: it, key: login}}}
      env_from: [{prefix: A_, config_map_ref: {name: it}}, {secret_ref: {name: it}}]
      resources: {limits: {cpu: 1000m, memory: 1024Mi}, requests: {cpu: 100m, memory: 1Gi}}
      lifecycle: {post_start: {exec: {command: ["true"]}}, pre_stop: {http_get: {port: web, path: /stop}}}
      liveness_probe: {http_get: {port: 80, path: /, http_header: {name: X-Probe, value: "1"}}, initial_delay_seconds: 3}
      readiness_probe: {tcp_socket: {port: 80}}
      startup_probe: {grpc: {port: 9000}}
      security_context: {<<: *linux, allow_privilege_escalation: false, capabilities: {add: [NET_RAW], drop: [ALL]}}
      volume_mount: [{name: config, mount_path: /b, read_only: true, sub_path: a}, {name: scratch, mount_path: /a}]
      volume_device: {name: claim, device_path: /dev/own}
    - {name: bare, image: bare}
    volume:
    - {name: scratch, empty_dir: {}}
    - {name: memory, empty_dir: {medium: Memory, size_limit: 64Mi}}
    - {name: config, config_map: {name: it, default_mode: "0440", items: *items}}
    - {name: secret, secret: {secret_name: it, optional: true, items: *items}}
    - {name: claim, persistent_volume_claim: {claim_name: it}}
    - {name: downward, downward_api: {items: *downward_items}}
    - {name: host, host_path: {path: /var}}
    - {name: nfs, nfs: {server: nfs.example, path: /}}
    - {name: csi, csi: {driver: csi.example, volume_attributes: {snake_case: a}, node_publish_secret_ref: {name: it}}}
    - {name: ephemeral, ephemeral: {volume_claim_template: {metadata: {labels: {a: b}}, spec: *claim}}}
    - {name: iscsi, iscsi: {iqn: "iqn.2001-04.com.example:disk", target_portal: "192.0.2.3:3260"}}
    - {name: fc, fc: {lun: 0, target_ww_ns: [500a0982991b8dc5, 500a0982891b8dc5, 100a0982891b8dc5]}}
    - {name: gluster, glusterfs: {endpoints_name: it, path: p}}
    - {name: rbd, rbd: {ceph_monitors: ["192.0.2.9:1", "192.0.2.4:1", "192.0.2.5:1"], rbd_image: i, rbd_pool: p, rados_user: u}}
    - {name: azure, azure_disk: {caching_mode: None, data_disk_uri: "https://disk.example/d", disk_name: d}}
    - name: projected
      projected:
        sources:
        - {secret: {name: it, items: *items}}
        - {config_map: {name: it}}
        - {downward_api: {items: *downward_items}}
        - {service_account_token: {path: token, audience: own}}
  template: &template {metadata: {labels: {app: it, zone: west}, annotations: {note: a}}, spec: *pod}
  job: &job
    backoff_limit: 0
    parallelism: 0
    active_deadline_seconds: 100000
    ttl_seconds_after_finished: 0
    completion_mode: Indexed
    pod_failure_policy:
      rule:
      - {action: FailJob, on_exit_codes: {container_name: main, operator: In, values: [1, 42]}}
      - {action: Ignore, on_pod_condition: {type: DisruptionTarget}}
    template: *template
  peer: &peer [{ip_block: {cidr: 192.0.2.0/24, except: [192.0.2.0/28]}}, {namespace_selector: {}, pod_selector: *selector}]
  rule: &rule {api_groups: ["", apps, batch], resources: [services, pods, jobs], resource_names: [c, a, b], verbs: [watch, get, list]}
  subjects: &subjects [{kind: Group, name: pilots}, {kind: User, name: ann}, {kind: ServiceAccount, name: it, namespace: $NS}]
  target: &target {api_version: apps/v1, kind: Deployment, name: absent}
  metric: &metric {name: hits, selector: *selector}
  scaling: &scaling {select_policy: Max, stabilization_window_seconds: 0, policy: [{type: Pods, value: 1, period_seconds: 60}]}
  backend: &backend {service: {name: it, port: {number: 80}}}
  webhook: &webhook
    name: hook.example.com
    admission_review_versions: [v1]
    side_effects: None
    failure_policy: Ignore
    client_config: {ca_bundle: not a certificate, service: {name: it, namespace: $NS, path: /hook}}
    namespace_selector: *selector
    object_selector: *selector
    rule: {api_groups: [none.example], api_versions: [v1], operations: [UPDATE, CREATE], resources: [nones]}
  address: &address [{ip: 192.0.2.9, hostname: a}, {ip: 192.0.2.3}, {ip: 192.0.2.7, node_name: node}]
  image_edit: &image_edit [/spec/template/spec/containers/0/image, "app:2", 'spec.template.spec.containers[name="main"].image']

resources:
  api_service_v1:
    name: v1.none.example
    spec: {group: none.example, version: v1, group_priority_minimum: 100, version_priority: 10, insecure_skip_tls_verify: true,
           service: {name: absent, namespace: $NS}}
    edit: [/spec/versionPriority, 11, spec.versionPriority]
  cluster_role_binding_v1:
    role_ref: {api_group: rbac.authorization.k8s.io, kind: ClusterRole, name: it}
    subject: *subjects
    edit: [/subjects/1/name, bob, "subjects[1].name"]
  cluster_role_v1:
    rule: [*rule, {non_resource_urls: [/healthz], verbs: [get]}]
    edit: [/rules/1/verbs/0, post, "rules[1].verbs[0]"]
  cluster_role:
    name: aggregated
    aggregation_rule: {cluster_role_selectors: [*selector, {match_labels: {a: b}}]}
    edit: [/aggregationRule/clusterRoleSelectors/1/matchLabels/a, c, "aggregationRule.clusterRoleSelectors[1].matchLabels.a"]
  config_map_v1:
    data: {snake_case: a, empty: "", count: "0"}
    binary_data: {blob: //79}
    edit: [/binaryData/blob, AAAA, binaryData.blob]
  cron_job_v1:
    spec:
      {schedule: "0 2 1 6 *", timezone: Etc/UTC, failed_jobs_history_limit: 0, successful_jobs_history_limit: 0,
       starting_deadline_seconds: 10, job_template: {metadata: {labels: {a: b}}, spec: *job}}
    edit: [/spec/jobTemplate/spec/backoffLimit, 3, spec.jobTemplate.spec.backoffLimit]
  csi_driver_v1:
    spec: {attach_required: false, pod_info_on_mount: true, volume_lifecycle_modes: [Persistent, Ephemeral]}
    edit: [/metadata/labels/tier, b, metadata.labels.tier]
  daemon_set_v1:
    wait_for_rollout: false
    spec: {selector: *selector, strategy: {rolling_update: {max_unavailable: "10%"}}, min_ready_seconds: 1, template: *template}
    edit: [/spec/updateStrategy/rollingUpdate/maxUnavailable, 2, spec.updateStrategy.rollingUpdate.maxUnavailable]
  default_service_account_v1:
    name: default
    automount_service_account_token: false
    image_pull_secret: [{name: c}, {name: a}, {name: b}]
    edit: [/automountServiceAccountToken, true, automountServiceAccountToken]
  deployment_v1:
    wait_for_rollout: false
    spec:
      {replicas: 0, revision_history_limit: 0, selector: *selector, template: *template,
       strategy: {rolling_update: {max_surge: 1, max_unavailable: 0}}}
    edit: *image_edit
  endpoint_slice_v1:
    address_type: IPv4
    endpoint: {addresses: [192.0.2.1], hostname: a, zone: west, condition: {ready: true}, target_ref: {name: it}}
    port: {name: web, port: 80, app_protocol: http}
    edit: [/ports/0/port, 81, "ports[0].port"]
  endpoints_v1:
    name: manual
    subset:
    - {address: *address, not_ready_address: {ip: 192.0.2.1}, port: [{name: c, port: 80}, {name: a, port: 53, protocol: UDP}]}
    - {address: {ip: 192.0.2.20}, port: {name: b, port: 9}}
    edit: [/metadata/labels/tier, b, metadata.labels.tier]
  horizontal_pod_autoscaler_v1:
    name: first
    spec: {max_replicas: 3, target_cpu_utilization_percentage: 60, scale_target_ref: *target}
    edit: [/spec/maxReplicas, 9, spec.maxReplicas]
  horizontal_pod_autoscaler_v2:
    spec:
      max_replicas: 3
      scale_target_ref: *target
      behavior: {scale_up: *scaling, scale_down: *scaling}
      metric:
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, average_utilization: 70}}}
      - {type: ContainerResource, container_resource: {container: main, name: cpu, target: {type: AverageValue, average_value: 500m}}}
      - {type: Pods, pods: {metric: *metric, target: {type: AverageValue, average_value: 1k}}}
      - {type: External, external: {metric: *metric, target: {type: Value, value: "3"}}}
      - {type: Object, object: {metric: *metric, described_object: *target, target: {type: Value, value: "3"}}}
    edit: [/spec/metrics/0/resource/target/averageUtilization, 9, "spec.metrics[0].resource.target.averageUtilization"]
  ingress_class_v1:
    spec: {controller: example.com/own, parameters: {api_group: none.example, kind: None, name: it, scope: Namespace, namespace: $NS}}
    edit: [/spec/parameters/name, other, spec.parameters.name]
  ingress_v1:
    spec:
      ingress_class_name: it
      default_backend: {resource: {api_group: none.example, kind: None, name: it}}
      tls: {hosts: [b.example, a.example], secret_name: it}
      rule: [{host: a.example, http: {path: [{path: /, backend: *backend}, {path: /a, path_type: Exact, backend: *backend}]}}]
    edit: [/spec/rules/0/http/paths/1/backend/service/port/number, 81, "spec.rules[0].http.paths[1].backend.service.port.number"]
  job_v1:
    wait_for_completion: false
    spec: *job
    edit: [/spec/activeDeadlineSeconds, 200000, spec.activeDeadlineSeconds]
  limit_range_v1:
    spec:
      limit:
      - {type: Container, default: {memory: 1Gi}, max: {memory: 8Gi}, min: {memory: 1Mi}, max_limit_request_ratio: {memory: "4"}}
      - {type: PersistentVolumeClaim, min: {storage: 1Mi}}
    edit: [/spec/limits/1/min/storage, 2Mi, "spec.limits[1].min.storage"]
  mutating_webhook_configuration_v1:
    webhook: *webhook
    edit: [/webhooks/0/timeoutSeconds, 3, 'webhooks[name="hook.example.com"].timeoutSeconds']
  namespace_v1:
    edit: [/metadata/labels/added, b, metadata.labels.added]
  network_policy_v1:
    spec:
      policy_types: [Ingress, Egress]
      pod_selector: {}
      ingress: [{from: *peer, ports: [{port: web}, {port: 80, end_port: 90, protocol: UDP}]}, {}]
      egress: {to: *peer}
    edit: [/spec/egress/0/to/0/ipBlock/cidr, 192.0.0.0/8, "spec.egress[0].to[0].ipBlock.cidr"]
  persistent_volume_claim_v1:
    wait_until_bound: false
    spec: *claim
    edit: [/metadata/annotations/note, b, metadata.annotations.note]
  persistent_volume_v1:
    spec:
      access_modes: [ReadWriteOnce, ReadOnlyMany, ReadWriteMany]
      capacity: {storage: 1Gi}
      mount_options: [hard, noatime, async]
      claim_ref: {name: absent, namespace: $NS}
      node_affinity: {required: {node_selector_term: *node_term}}
      persistent_volume_source:
        csi: {driver: csi.example, volume_handle: h, volume_attributes: {a: b}, node_stage_secret_ref: {name: it, namespace: $NS}}
    edit: [/spec/persistentVolumeReclaimPolicy, Delete, spec.persistentVolumeReclaimPolicy]
  pod_disruption_budget_v1:
    spec: {max_unavailable: 0, selector: *selector}
    edit: [/spec/maxUnavailable, 50%, spec.maxUnavailable]
  pod_v1:
    target_state: [Pending]
    spec: *pod
    edit: [/spec/containers/0/image, "app:2", 'spec.containers[name="main"].image']
  priority_class_v1:
    value: 0
    description: Own
    edit: [/description, Other, description]
  replication_controller_v1:
    spec: {replicas: 0, selector: {app: it, zone: west}, template: {metadata: {labels: {app: it, zone: west}}, spec: *pod}}
    edit: *image_edit
  resource_quota_v1:
    spec:
      hard: {pods: 10, limits.cpu: "4"}
      scopes: [Terminating, NotBestEffort]
      scope_selector: {match_expression: {scope_name: PriorityClass, operator: In, values: [c, a, b]}}
    edit: [/spec/hard/pods, "11", spec.hard.pods]
  role_binding_v1:
    role_ref: {api_group: rbac.authorization.k8s.io, kind: Role, name: it}
    subject: *subjects
    edit: [/subjects/0/name, all, "subjects[0].name"]
  role_v1:
    rule: *rule
    edit: [/rules/0/verbs/-, delete, "rules[0].verbs[3]"]
  runtime_class_v1:
    handler: own
    edit: [/metadata/labels/tier, b, metadata.labels.tier]
  secret_v1:
    data: {login: typed-secret-in-clear, empty: ""}
    binary_data: {blob: //79dHlwZWQtYmluYXJ5LXNlY3JldA==}
    edit: [/data/login, ZWRpdGVkLXNlY3JldC1ieS1oYW5k, data.login]
  service_account_v1:
    secret: [{name: c}, {name: a}, {name: b}]
    image_pull_secret: [{name: c}, {name: a}, {name: b}]
    edit: [/automountServiceAccountToken, false, automountServiceAccountToken]
  service_v1:
    wait_for_load_balancer: false
    spec:
      type: LoadBalancer
      selector: {app: it}
      external_ips: [192.0.2.9, 192.0.2.3, 192.0.2.7]
      load_balancer_source_ranges: [192.0.2.0/28, 10.0.0.0/8, 198.51.100.0/24]
      external_traffic_policy: Local
      session_affinity: ClientIP
      session_affinity_config: {client_ip: {timeout_seconds: 60}}
      port: [{name: web, port: 80, target_port: web, app_protocol: http}, {name: dns, port: 53, protocol: UDP}]
    edit: [/spec/ports/0/targetPort, 81, 'spec.ports[port=80,protocol="TCP"].targetPort']
  service:
    name: alias
    spec: {type: ExternalName, external_name: a.example}
    edit: [/spec/externalName, b.example, spec.externalName]
  stateful_set_v1:
    wait_for_rollout: false
    spec:
      replicas: 0
      service_name: it
      selector: *selector
      template: *template
      update_strategy: {type: RollingUpdate, rolling_update: {partition: 0}}
      persistent_volume_claim_retention_policy: {when_deleted: Delete}
      volume_claim_template: {metadata: {name: data}, spec: *claim}
    edit: *image_edit
  storage_class_v1:
    storage_provisioner: csi.example
    allow_volume_expansion: false
    mount_options: [hard, noatime, async]
    parameters: {snake_case: a}
    allowed_topologies: {match_label_expressions: {key: zone, values: [west, east, north]}}
    edit: [/allowVolumeExpansion, true, allowVolumeExpansion]
  validating_admission_policy_v1:
    spec:
      failure_policy: Ignore
      audit_annotations: [{key: a, value_expression: "'a'"}]
      match_conditions: [{name: always, expression: "true"}]
      variables: [{name: one, expression: "1"}]
      validations: [{expression: "true", message: never}]
      match_constraints:
        namespace_selector: {match_labels: {a: b}}
        object_selector: {label_selector: {match_labels: {a: b}}}
        resource_rules: [{api_groups: [none.example], api_versions: [v1], operations: [CREATE], resources: [nones]}]
    edit: [/spec/validations/0/message, always, "spec.validations[0].message"]
  validating_webhook_configuration_v1:
    webhook: *webhook
    edit: [/webhooks/0/rules/0/scope, Cluster, 'webhooks[name="hook.example.com"].rules[0].scope']
