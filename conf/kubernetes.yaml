# An agent whose only way out is goodguest. See docs/deploy.md.
# The proxy has a pod of its own: a network policy cannot tell apart the containers of one pod.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: goodguest
spec:
  # More than one needs GOODGUEST_STORE and a shared key, or each keeps its own Crawl-delay and its own budget.
  # To buy pages, that Redis needs "appendonly yes" and a lasting volume.
  replicas: 1
  serviceName: goodguest
  selector:
    matchLabels: { app: goodguest }
  template:
    metadata:
      labels: { app: goodguest }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than limits.drainSeconds.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        # Otherwise each start would make the key file readable by the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: proxy
          image: registry.example.com/goodguest:0.3.0
          env:
            - { name: GOODGUEST_USE, value: ai-input }
            # A folder of the proxy's own, since the volume's root belongs to root.
            - { name: GOODGUEST_STATE_DIR, value: /var/lib/goodguest/state }
            - { name: GOODGUEST_ADMIN_LISTEN, value: '0.0.0.0:8082' }
            # kubectl create secret generic goodguest-admin --from-literal=password=PASSWORD
            - name: GOODGUEST_ADMIN_PASSWORD
              valueFrom:
                secretKeyRef: { name: goodguest-admin, key: password }
            # Lead this origin to the Service's identity port with an Ingress or a Gateway.
            - { name: GOODGUEST_IDENTITY_URL, value: 'https://bots.example.com' }
            - { name: GOODGUEST_IDENTITY_CONTACT, value: 'mailto:bots@example.com' }
            # A request that cannot be signed is refused, even after a restart with a revoked key.
            - { name: GOODGUEST_IDENTITY_SIGNING, value: required }
          ports:
            - { name: proxy, containerPort: 8080 }
            - { name: identity, containerPort: 8081 }
            - { name: admin, containerPort: 8082 }
          readinessProbe:
            httpGet: { path: /readyz, port: admin }
            periodSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: admin }
            initialDelaySeconds: 10
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 192Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: state, mountPath: /var/lib/goodguest }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: goodguest
spec:
  selector: { app: goodguest }
  ports:
    - { name: proxy, port: 8080, targetPort: proxy }
    - { name: identity, port: 8081, targetPort: identity }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: agent
spec:
  template:
    metadata:
      labels: { goodguest: agent }
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        # Writes the shims that send a Node or Python agent's https requests to the proxy.
        - name: shims
          image: registry.example.com/goodguest:0.3.0
          args: [shims, /shims]
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: shims, mountPath: /shims }
      containers:
        # Put your agent's image and command here.
        - name: agent
          image: python:3.13-slim
          command:
            - python3
            - -c
            - import urllib.request; print(urllib.request.urlopen('https://example.com/').status)
          # What `goodguest env --proxy http://goodguest:8080` sets, for an image that has no goodguest.
          env:
            - { name: HTTP_PROXY, value: 'http://goodguest:8080' }
            - { name: HTTPS_PROXY, value: 'http://goodguest:8080' }
            - { name: http_proxy, value: 'http://goodguest:8080' }
            - { name: https_proxy, value: 'http://goodguest:8080' }
            - { name: NO_PROXY, value: '' }
            - { name: no_proxy, value: '' }
            - { name: NODE_OPTIONS, value: --require /shims/node/register.cjs }
            - { name: PYTHONPATH, value: /shims/python }
            - { name: BUN_OPTIONS, value: --preload=/shims/node/register.cjs }
            - name: JAVA_TOOL_OPTIONS
              value: -Dhttp.proxyHost=goodguest -Dhttp.proxyPort=8080 -Dhttps.proxyHost=goodguest -Dhttps.proxyPort=8080 -Dhttp.nonProxyHosts=
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: shims, mountPath: /shims, readOnly: true }
      volumes:
        - { name: shims, emptyDir: {} }
---
# An agent reaches the proxy and the cluster's DNS, and nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: goodguest-agents
spec:
  podSelector:
    matchLabels: { goodguest: agent }
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: { app: goodguest }
      ports: [{ port: 8080 }]
    - to:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: kube-system }
          podSelector:
            matchLabels: { k8s-app: kube-dns }
      ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
---
# Only agents may use the proxy, and only the namespace "monitoring" may read the admin port.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: goodguest
spec:
  podSelector:
    matchLabels: { app: goodguest }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { goodguest: agent }
      ports: [{ port: 8080 }]
    - ports: [{ port: 8081 }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: monitoring }
      ports: [{ port: 8082 }]
