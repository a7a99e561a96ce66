"""Ordinary ways to write a secret into an object, and ordinary look-alikes that are none. Every secret is made up."""

import base64
import json

from tests.harness import config_map, obj, workload

HUSH = "Hush7x41q"  # Stands in each form. It is too short to be looked for elsewhere, so each form counts alone.


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def in_file(text):
    return config_map(file=f"first: readable\n{text}\nlast: readable\n")


def variable(name, value):
    return workload(container={"env": [{"name": name, "value": value}]})


def arguments(*args):
    return workload(container={"args": list(args)})


def custom(**spec):
    return obj("Gizmo", api="test.example/v1", spec=spec)


def token(*start, length=36):
    return "".join(start) + HUSH.ljust(length, "0")


TEXTS = {
    "YAML": f"db:\n  password: {HUSH}",
    "YAML with spaces": f"passphrase: open sesame {HUSH}",
    "YAML in quotes": f"- apiKey: 'it''s {HUSH}'",
    "YAML block": f"token: |\n  one\n\n  {HUSH}",
    "YAML folded": f"clientSecret: >-\n  {HUSH}",
    "YAML on the next line": f"password:\n  {HUSH}",
    "YAML that goes on": f"password: one\n  {HUSH}",
    "YAML anchor": f"password: &db {HUSH}",
    "YAML flow": f"db: {{user: shop, password: {HUSH}}}",
    "YAML list": f"api_keys:\n- one\n- {HUSH}",
    "YAML below a name": f"password:\n  value: {HUSH}",
    "YAML map of passwords": f"passwords:\n  alice: {HUSH}",
    "YAML pair": f"env:\n- name: DB_PASS\n  value: {HUSH}",
    "YAML pair, value first": f"env:\n- value: {HUSH}\n  name: DB_PASS",
    "YAML arguments": f"args:\n- --password\n- {HUSH}",
    "YAML Secret": f"stringData:\n  anything: {HUSH}",
    "commented out": f"# password: {HUSH}",
    "Windows line ends": f"a: b\r\npassword: {HUSH}\r",
    "properties": f"spring.datasource.password={HUSH}",
    "properties with a colon": f"db.password:{HUSH}",
    "properties that go on": f"db.password=one\\\n  {HUSH}",
    "default of a placeholder": f"url: ${{DB_PASSWORD:{HUSH}}}",
    "INI": f"[security]\nadmin_password = {HUSH}",
    "TOML": f'secret_key = "a \\" {HUSH}"',
    "TOML in three quotes": f'token = """\n{HUSH}\n"""',
    "TOML list": f'tokens = [\n  "{HUSH}",\n]',
    "JSON": json.dumps({"a": {"clientSecret": HUSH}}, indent=2),
    "JSON on a line": json.dumps({"a": 1, "PassWord": HUSH}, separators=(",", ":")),
    "JSON in JSON": json.dumps({"config": json.dumps({"inner": json.dumps({"password": HUSH})})}),
    "YAML in JSON": json.dumps({"config": f"a: 1\npwd: {HUSH}\n"}),
    "JSON arguments": json.dumps(["run", "--token", HUSH]),
    "Docker config": json.dumps({"auths": {"registry.example": {"auth": f"{HUSH}=="}}}),
    "XML element": f"<server><password>{HUSH}</password></server>",
    "XML CDATA": f"<password><![CDATA[{HUSH}]]></password>",
    "XML attribute": f'<user name="shop" password="{HUSH}"/>',
    "XML property": f'<property name="db.password" value="{HUSH}"/>',
    "XML entry": f'<entry key="db.password">{HUSH}</entry>',
    "XML name and value": f"<name>fs.s3a.secret.key</name>\n<value>{HUSH}</value>",
    "HCL": f'storage "s3" {{\n  access_key = "{HUSH}"\n}}',
    "HCL heredoc": f"private_key = <<EOT\n{HUSH}\nEOT",
    "HCL variable": f'variable "db_password" {{\n  default = "{HUSH}"\n}}',
    ".env": f"SECRET_KEY_BASE={HUSH}",
    "shell": f"export MYSQL_PWD='{HUSH}'",
    "shell before a command": f"PGPASSWORD={HUSH} psql -h db",
    "shell flag": f"run --client-secret \\\n  {HUSH} --verbose",
    "curl": f"curl -sS -u shop:{HUSH} https://api.example",
    "curl header": f'curl -H "X-Api-Key: {HUSH}" https://api.example',
    "mysql": f"mysql -h db -u root -p{HUSH} shop",
    "redis-cli": f"redis-cli -h cache -a {HUSH} ping",
    "PHP": f"define('DB_PASSWORD', '{HUSH}');",
    "PHP array": f"$config['password'] = '{HUSH}';",
    "SQL": f"CREATE USER shop WITH PASSWORD '{HUSH}';",
    "SQL of MySQL": f"CREATE USER shop IDENTIFIED BY '{HUSH}';",
    "redis": f"requirepass {HUSH}",
    "redis replica": f"masterauth {HUSH}",
    "Fluent Bit": f"    HTTP_Passwd  {HUSH}",
    "nginx": f'proxy_set_header Authorization "Bearer {HUSH}";',
    "netrc": f"machine git.example login shop password {HUSH}",
    "npmrc": f"//registry.example/:_authToken={HUSH}",
    "htpasswd": "shop:" + token("$apr1", "$"),
    "header": f"Authorization: Basic {HUSH}",
    "private key": f"-----BEGIN EC PRIVATE {'KEY'}-----\n{HUSH}\n-----END EC PRIVATE KEY-----",
    "URL": f"url: amqp://shop:{HUSH}@queue/shop",
    "URL with a dollar": f"url: amqp://shop:${HUSH}@queue/shop",
    "libpq": f"dsn: host=db password={HUSH} user=shop",
    "Go DSN": f"dsn: shop:{HUSH}@tcp(db:3306)/shop",
    "JDBC": f"url: jdbc:sqlserver://db;user=shop;password={HUSH};encrypt=true",
    "JDBC of Oracle": f"url: jdbc:oracle:thin:shop/{HUSH}@db:1521/shop",
    "ADO.NET": f"db: Server=db;User Id=shop;Pwd=two {HUSH};Pooling=true",
    "ADO.NET, password first": f"db: x\nPassword=two {HUSH};Server=db",
    "libpq with a space": f"dsn: host=db password=two\\ {HUSH} user=shop",
    "shell with a quote": f"""TOKEN='it'"'"'s-{HUSH}'""",
    "HAProxy": f"user admin password {HUSH} groups admins",
    "Azure": f"store: AccountName=shop;AccountKey={HUSH}==;EndpointSuffix=example",
    "query": f"url: https://api.example/v1?user=shop&access_token={HUSH}&page=1",
    "signed URL": f"url: https://blob.example/a?sv=2030&sig={HUSH}",
    "GitHub": token("gh", "p_"),
    "GitHub as a URL's user": f"https://{token('github', '_pat_')}@git.example/shop.git",
    "GitLab": token("gl", "pat-"),
    "Slack": token("xo", "xb-1-"),
    "Slack webhook": token("https://hooks.", "slack.com/services/T0/B0/"),
    "Stripe": token("sk", "_live_"),
    "Google": token("AI", "za"),
    "JWT": token("ey", "JhbGciOiJub25lIn0.e30."),
    "npm": token("np", "m_"),
    "PyPI": token("py", "pi-AgE"),
    "Vault": token("hv", "s."),
    "OpenAI": token("sk", "-proj-"),
    "OpenShift": token("sha", "256~", length=43),
}

FORMS = {
    **{name: in_file(text) for name, text in TEXTS.items()},
    "key of a ConfigMap": config_map(**{"db-password": HUSH}),
    "key in upper case": config_map(API_KEY=HUSH),
    "key that goes on": config_map(**{"password.txt": f"{HUSH}\n"}),
    "bare key": config_map(key=HUSH),
    "annotation": obj("ConfigMap", metadata={"annotations": {"vendor.example/api-token": HUSH}}),
    "DB_PASS": variable("DB_PASS", HUSH),
    "credentials": variable("REGISTRY_CREDENTIALS", HUSH),
    "apikey": variable("apikey", HUSH),
    "Java property": variable("JAVA_OPTS", f"-Xmx1g -Ddb.password={HUSH}"),
    "flag": arguments(f"--password={HUSH}"),
    "flag and value apart": arguments("--client-secret", HUSH),
    "command line": arguments("sh", "-c", f"run --token {HUSH} --verbose"),
    "header pair": workload(
        container={
            "livenessProbe": {
                "httpGet": {"port": 80, "httpHeaders": [{"name": "Authorization", "value": f"Token {HUSH}"}]}
            }
        }
    ),
    "bearer token under any name": config_map(note=f"Bearer {HUSH}"),
    "custom resource": custom(auth={"adminPassword": HUSH}),
    "list in a custom resource": custom(apiKeys=[HUSH]),
    "Helm values as a map": custom(values={"db": {"rootPassword": {"value": HUSH}}}),
    "Helm values as text": custom(helm={"values": f"db:\n  password: {HUSH}\n"}),
    "Helm parameter": custom(helm={"parameters": [{"name": "db.auth.password", "value": HUSH}]}),
    "Secret among Helm values": custom(values={"extra": [obj("Secret", data={"anything": HUSH})]}),
    "default in a CRD": custom(openAPIV3Schema={"properties": {"password": {"type": "string", "default": HUSH}}}),
}

READABLE_TEXTS = [
    "existingSecret: db-login",
    "secretName: tls-2031",
    "tlsSecret: shop-tls",
    "secret: shop-login",
    "passwordKey: admin-password",
    "tokenSecretKey: token",
    "existingSecretPasswordKey: password",
    "secretKeyRef:\n  name: login\n  key: user1234",
    "imagePullSecrets:\n- name: registry\n- other",
    "topologyKey: kubernetes.io/hostname",
    "- key: node-role.kubernetes.io/control-plane",
    "token_url: https://login.example/token",
    "token: https://login.example/token",
    "bearer_token_file: /var/run/secrets/token",
    "ssl_certificate_key /etc/nginx/tls.key;",
    "proxy_pass backend;",
    "password: ${DB_PASSWORD}",
    "password: ${DB_PASSWORD:?is needed}",
    'password: "{{ .Values.password }}"',
    "password: {{ .Values.password | quote }}",
    "password = $__file{/etc/secrets/password}",
    "password: *shared",
    "password: <your password>",
    'password: ""',
    "password:\nuser: shop",
    "password:\n  valueFrom: vault",
    "password = var.db_password",
    'password = os.getenv("DB_PASSWORD")',
    "clientSecret: $dex.github.clientSecret",
    'PGPASSWORD="$DB_PASSWORD" psql -h db',
    'read -p "Password: " answer\necho "done"',
    "TOKEN=$(cat /run/token)",
    'curl -H "Authorization: Bearer $TOKEN" https://api.example',
    'if [ "$TOKEN" == "" ]; then exit; fi',
    "mysql -h db -p$MYSQL_PWD",
    "docker login --password-stdin registry.example",
    "run --ask-password --verbose",
    "password_encryption = scram-sha-256",
    "password_min_length: 12",
    "max_tokens: 100000",
    "authorization:\n  type: Bearer",
    "publicKey: MFkwEwYHKoZIzj0CAQ",
    "image: registry.example/token:1.2.3",
    "role: arn:aws:secretsmanager:eu:1:secret:shop",
    "# The password is kept in a Secret",
    "echo failed to read token: permission denied",
    "[secrets]\nbackend = vault",
    "url: postgres://shop:$(DB_PASSWORD)@db/shop",
]

LOOK_ALIKES = [
    *map(in_file, READABLE_TEXTS),
    config_map(existingSecret="db-NEW", token_url="https://login.example", key="value", **{"keys.yaml": "a: 1\nb: 2"}),
    obj("ServiceAccount", automountServiceAccountToken=True, secrets=[{"name": "shop-token-x7k2p"}]),
    obj("ConfigMap", metadata={"annotations": {"checksum/secret": "9f86d081884c7d65", "a.example/auth-secret": "a-b"}}),
    workload(pod={"tolerations": [{"key": "token", "value": "pool1234", "effect": "NoSchedule"}]}),
    workload(
        pod={"volumes": [{"name": "a", "secret": {"secretName": "a", "items": [{"key": "x509a7", "path": "a"}]}}]}
    ),
    workload(container={"env": [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "a", "key": "p4ss77"}}}]}),
    arguments("--token-file=/run/NEW/token", "--tls-key", "/etc/tls/tls.key", "--use-token", "--port", "8080"),
    arguments("--authorization-mode=Node,RBAC", "--secret-name=shop", "--default-tls-secret=$(NAMESPACE)/shop-tls"),
    variable("KEYCLOAK_REALM", "shop"),
    variable("VALKEY", "cache"),
    variable("PWD", "/srv/shop"),
    variable("PASSWORD", "$(OTHER_PASSWORD)"),
    custom(data=[{"secretKey": "password", "remoteRef": {"key": "shop/db/2031"}}]),
    custom(
        privateKey={"algorithm": "RSA", "size": 2048}, selector={"matchExpressions": [{"key": "a", "operator": "In"}]}
    ),
    custom(openAPIV3Schema={"properties": {"password": {"type": "string", "description": "As in password: hunter22"}}}),
]
