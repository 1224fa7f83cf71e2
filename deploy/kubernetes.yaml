# Two instances behind one Service. It needs the Secret `gateformer` and the claims
# `gateformer-models` and `gateformer-state`; docs/deploying.md has the steps.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateformer
spec:
  replicas: 2
  selector:
    matchLabels: {app: gateformer}
  template:
    metadata:
      labels: {app: gateformer}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set variables that start with GATEFORMER_
      terminationGracePeriodSeconds: 35 # lingering, and then draining
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateformer
          image: gateformer-train # as you pushed it to your registry
          command: [gateformer, run, --dir, /state]
          args: ["https://news.example/rss"] # your sources
          envFrom:
            - secretRef: {name: gateformer}
          env:
            # Named, so that a Secret without it stops the pod. Each would else have its own SQLite.
            - name: GATEFORMER_REDIS
              valueFrom:
                secretKeyRef: {name: gateformer, key: GATEFORMER_REDIS}
            # A pod that is stopping gets requests until every node has heard of it.
            - {name: GATEFORMER_LINGER_SECONDS, value: "5"}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            limits: {cpu: "2", memory: 6Gi} # a worker for each CPU, and a retrain
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            failureThreshold: 720 # the first start trains
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models}
            - {name: state, mountPath: /state}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: gateformer-models}
        # It outlasts the pods: it shows that Redis was in use, and holds the keys and the backups.
        - name: state
          persistentVolumeClaim: {claimName: gateformer-state}
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: gateformer
spec:
  selector: {app: gateformer}
  ports:
    - {name: http, port: 8000, targetPort: http}
