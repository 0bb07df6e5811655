# Runs a Freshet cluster of three workers. First create the secret:
#   kubectl create secret generic freshet --from-literal=token=... --from-literal=target='host=... user=...'
apiVersion: v1
kind: ConfigMap
metadata: { name: freshet }
data:
  freshet.conf: |
    name = "freshet";
    kafka = { brokers = "kafka:9092"; topic_prefix = "shop"; };
    target = { conninfo = "${env:FRESHET_TARGET}"; };
    state = { dir = "/var/lib/freshet"; memory = "1GB"; };
    http = { listen = "0.0.0.0:8083"; token = "${env:FRESHET_TOKEN}"; allowed_hosts = [ "freshet" ]; };
    cluster = { enable = true; advertise = "${env:POD_IP}:8083"; };
    log = { format = "json"; };
---
apiVersion: v1
kind: Service
metadata: { name: freshet }
spec:
  selector: { app: freshet }
  ports: [{ name: http, port: 8083 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: freshet }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: freshet } }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: freshet }
spec:
  serviceName: freshet
  replicas: 3
  podManagementPolicy: Parallel
  selector: { matchLabels: { app: freshet } }
  template:
    metadata: { labels: { app: freshet } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: freshet
          image: freshet:0.1.0
          ports: [{ name: http, containerPort: 8083 }]
          env:
            - { name: POD_IP, valueFrom: { fieldRef: { fieldPath: status.podIP } } }
            - { name: FRESHET_TOKEN, valueFrom: { secretKeyRef: { name: freshet, key: token } } }
            - { name: FRESHET_TARGET, valueFrom: { secretKeyRef: { name: freshet, key: target } } }
          # The probes avoid /health, which also fails while a table is late or PostgreSQL is down.
          livenessProbe: { httpGet: { path: /health/live, port: http } }
          readinessProbe: { httpGet: { path: /health/ready, port: http } }
          resources:
            requests: { cpu: 500m, memory: 1536Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/freshet }
            - { name: state, mountPath: /var/lib/freshet }
      volumes: [{ name: config, configMap: { name: freshet } }]
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 20Gi } }
