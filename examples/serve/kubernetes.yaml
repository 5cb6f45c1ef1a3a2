# Replicas of the Containerfile's image, which read their versions from the volume claim `models`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensorkiln
spec:
  selector:
    matchLabels: {app: tensorkiln}
  template:
    metadata:
      labels: {app: tensorkiln}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      # More than the delay and the timeout of draining together.
      terminationGracePeriodSeconds: 30
      containers:
        - name: server
          image: tensorkiln  # As your registry names it.
          args:
            - --metrics
            # The Service needs a moment to stop sending requests here.
            - --drain_delay_seconds=5
            # gRPC clients keep their connections. This makes them find new replicas.
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          # The ports open once the models are compiled.
          startupProbe:
            httpGet: {path: /live, port: rest}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /ready, port: rest}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /live, port: rest}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
        - name: temporary
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: tensorkiln
spec:
  selector: {app: tensorkiln}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tensorkiln
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tensorkiln}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
