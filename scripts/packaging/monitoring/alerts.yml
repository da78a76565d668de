# Alert rules for Prometheus. They expect the names of its jobs to start with "sanfs".
groups:
  - name: sanfs
    rules:
      - alert: SanfsDown
        expr: 'up{job=~"sanfs.*"} == 0'
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} does not answer'
          description: Look at its log with journalctl.
      - alert: SanfsHung
        expr: 'time() - {__name__=~"sanfs_(mds|client|target)_sampled_at_seconds"} > 60'
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.instance }} has stopped making progress'
          description: A device that it waits for may hang.
      - alert: SanfsNoServer
        expr: 'sum by (job) (sanfs_mds_serving) == 0'
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'No metadata server is serving'
          description: Run sanfs status.
      - alert: SanfsAgOffline
        expr: 'sanfs_mds_online == 0'
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: 'AG {{ $labels.ag }} is offline'
          description: Run sanfs status.
      - alert: SanfsDegraded
        expr: 'sanfs_mds_unsound_members > 0'
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'AG {{ $labels.ag }} lacks a device'
          description: Run sanfs status.
      - alert: SanfsReplicasLacking
        expr: 'sanfs_mds_lacks_copies == 1'
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Some files have too few replicas'
          description: Run sanfs scrub.
      - alert: SanfsClientNotFenced
        expr: 'sanfs_mds_clients{state="evicted"} > 0'
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'An evicted client may be blocking files'
          description: Run sanfs clients.
      - alert: SanfsDataNearlyFull
        expr: 'sum without (ag) (sanfs_mds_free_bytes{ag!="meta"}) / sum without (ag) (sanfs_mds_size_bytes{ag!="meta"}) < 0.1'
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Under a tenth of the space is free'
          description: Run sanfs df, and add space with addag.
      - alert: SanfsMetadataNearlyFull
        expr: 'sanfs_mds_free_bytes{ag="meta"} / sanfs_mds_size_bytes{ag="meta"} < 0.2'
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'The metadata device is over 80% full'
          description: Make it larger, and run sanfs grow.
      - alert: SanfsQuotaNearlyReached
        expr: 'sanfs_mds_quota_used_bytes / sanfs_mds_quota_limit_bytes > 0.95 or sanfs_mds_quota_used_files / sanfs_mds_quota_limit_files > 0.95'
        for: 30m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.id }} is near its quota'
          description: Run sanfs quota.
      - alert: SanfsMountWaiting
        expr: 'sanfs_client_has_lease == 0'
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The mount on {{ $labels.instance }} has no server'
          description: Check its network.
      - alert: SanfsWritesLost
        expr: 'increase(sanfs_client_lost_writes_total[10m]) > 0'
        for: 0m
        labels: {severity: critical}
        annotations:
          summary: 'The mount on {{ $labels.instance }} could not store writes'
          description: Run journalctl -t mount.sanfs there.
      - alert: SanfsTargetDiskFailed
        expr: 'sanfs_target_failed_disks > 0'
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'A disk of {{ $labels.instance }} has failed'
          description: Run sanfs volume list.
      - alert: SanfsFlashFailed
        expr: 'sanfs_target_flash_healthy == 0'
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The flash of {{ $labels.volume }} has failed'
          description: Run sanfs volume stats.
