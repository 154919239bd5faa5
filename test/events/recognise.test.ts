import { describe, expect, test } from "vitest";
import { MAX_BODY_BYTES, recognise } from "../../src/events/recognise.ts";
import { MAX_HINTS } from "../../src/events/tidy.ts";
import { SAMPLES, sample, textOf } from "./samples.ts";

const ID = "i-0a7c41e95d2b36f08";
const INSTANCE = `instance/${ID}`;
const DISK = "volume/vol-03e9b5d17c4a82f60";
const NODE = "node/worker-b2";
const SERVER = "instance/3f6c1d52-8a47-4be0-9c15-7d20e4a9b861";
const DEGRADED = "AWS_EC2_INSTANCE_STORE_DRIVE_PERFORMANCE_DEGRADED";
const hook = { group: "orders-nodes-b", name: "unmoor-terminate", token: "2217bead-dbc4-46cb-8e81-973e0becd7b0" };
const hint = (target, source, more = {}) => ({ target, source, ...more });
const notice = (kind, time) => ({ notice: { kind, deadlineAtMs: Date.parse(time), trusted: false } });

const EXPECTED = {
  "aws-asg-terminate-lifecycle": hint(INSTANCE, "Auto Scaling: terminating", {
    notice: { kind: "termination", hook, trusted: false },
  }),
  "aws-cloudtrail-detach-volume": hint(DISK, "CloudTrail: DetachVolume"),
  "aws-cloudwatch-alarm": hint(INSTANCE, "CloudWatch alarm: StatusCheckFailed_System", {
    symptom: "CloudWatch reports StatusCheckFailed_System",
  }),
  "aws-ebs-volume-notification": hint(DISK, "EBS attachVolume failed"),
  "aws-ec2-state-change": hint(INSTANCE, "EC2 state change: terminated"),
  "aws-health-degraded": hint(INSTANCE, `AWS Health: ${DEGRADED}`, { symptom: `AWS Health reports ${DEGRADED}` }),
  "aws-health-retirement": hint(
    INSTANCE,
    "AWS Health: AWS_EC2_PERSISTENT_INSTANCE_RETIREMENT_SCHEDULED",
    notice("retirement", "2026-11-17T10:00:00Z"),
  ),
  "aws-rebalance-recommendation": hint(INSTANCE, "EC2 rebalance recommendation"),
  "aws-scheduled": hint("cluster", "EventBridge schedule"),
  "aws-spot-interruption": hint(INSTANCE, "EC2 Spot interruption: terminate", notice("spot", "2026-11-03T09:16:07Z")),
  "aws-sqs-batch": hint(INSTANCE, "EC2 state change: terminated"),
  "azure-eventgrid-validation": [],
  "azure-health-availability-changed": hint(
    "instance/11.aks-data-31847205-vmss.mc_shop_prod_westeurope.7c1e5a90-3b42-4d8f-a6e1-52f09d4b8c37",
    "Azure Resource Health: Unavailable",
    { symptom: "Azure Resource Health reports it as Unavailable" },
  ),
  "azure-scheduled-event-preempt": hint("node/aks-spot-58210934-vmss000011", "Azure scheduled event: Preempt"),
  "gcp-audit-host-error": hint(
    "instance/gke-prod-data-b83e06d1-2tqm.europe-west1-b.shop-prod-481207",
    "Compute Engine audit log: hostError",
    { symptom: "Compute Engine reports a host error" },
  ),
  "gcp-audit-instance-delete": hint(
    "instance/worker-b2.europe-west1-b.shop-prod-481207",
    "Compute Engine audit log: delete",
  ),
  "gcp-pubsub-push-preempted": hint(
    "instance/gke-prod-spot-4f7c1a2e-k9xd.europe-west1-b.shop-prod-481207",
    "Compute Engine audit log: preempted",
    notice("spot", "2026-11-03T09:14:37.318Z"),
  ),
  "k8s-alertmanager": hint(NODE, "Alertmanager: KubeNodeNotReady"),
  "k8s-cloudevent-binary": hint(NODE, "Kubernetes event: NodeNotReady"),
  "k8s-cloudevent-structured": hint(NODE, "Node deleted"),
  "k8s-core-v1-event-volume-failed-delete": hint(
    "volume/pvc-e2a94c17-08bd-4f63-b5d1-3c7f60a8e925",
    "Kubernetes event: VolumeFailedDelete",
  ),
  "k8s-core-v1-event": hint("pod/shop/wiki-6c9f7d8b54-x2k7q", "Kubernetes event: FailedAttachVolume"),
  "k8s-event-exporter": hint("pod/shop/orders-db-0", "Kubernetes event: FailedAttachVolume"),
  "k8s-events-v1-event": hint("pod/shop/search-2", "Kubernetes event: FailedScheduling"),
  "k8s-kubewatch-cloudevent": hint(NODE, "Node not Ready"),
  "k8s-kubewatch": hint(NODE, "Node deleted"),
  "openstack-aodh-event-alarm": hint(SERVER, "Aodh: compute.instance.delete.end"),
  "openstack-instance-delete-end-host-down": hint(SERVER, "Nova: instance.delete.end"),
  "openstack-instance-delete-end": hint(SERVER, "Nova: instance.delete.end"),
  "openstack-instance-power-off-end": hint(SERVER, "Nova: instance.power_off.end"),
  "openstack-legacy-instance-delete-end": hint(SERVER, "Nova: compute.instance.delete.end"),
  "openstack-masakari-host-failure": hint("cluster", "Masakari: host hv-017 failed"),
};

const sqs = (...bodies) => ({ Records: bodies.map((body) => ({ eventSource: "aws:sqs", body })) });
const sns = (Message) => ({ Type: "Notification", TopicArn: "arn:aws:sns:eu-west-1:111122223333:t", Message });
const stateChange = (id) => sample("aws-ec2-state-change", { "detail/instance-id": id });
const alerts = (...labels) => ({ alerts: labels.map((each) => ({ status: "firing", labels: each })) });
const usage = (message) => expect.objectContaining({ kind: "usage", message: expect.stringMatching(message) });

test.each(SAMPLES)("%s, bare and in every envelope", (name) => {
  const text = textOf(name);
  const forms = [
    text,
    sample(name),
    `\ufeff${text.replaceAll("\n", "\r\n")}`,
    `[${text},${text}]`,
    sqs(JSON.stringify(sns(text))),
    { Records: [{ EventSource: "aws:sns", Sns: sns(text) }] },
    { message: { data: Buffer.from(text).toString("base64") }, subscription: "projects/p/subscriptions/s" },
    { "oslo.version": "2.0", "oslo.message": text },
    { specversion: "1.0", type: "forwarded", data_base64: Buffer.from(text).toString("base64") },
  ];
  for (const form of forms) expect(recognise(form)).toStrictEqual([EXPECTED[name]].flat());
});

test.each([
  ["aws-cloudwatch-alarm", { "detail/state/value": "OK" }],
  ["aws-cloudtrail-detach-volume", { "detail/errorCode": "Client.DryRunOperation" }],
  ["aws-ebs-volume-notification", { "detail/event": "createVolume" }],
  ["aws-ec2-state-change", { "detail-type": "EC2 AMI State Change" }],
  ["aws-health-retirement", { "detail/statusCode": "closed" }],
  ["aws-health-retirement", { "detail/affectedEntities/0/status": "RESOLVED" }],
  ["azure-health-availability-changed", { "0/data/resourceInfo/properties/targetResourceId": "/subscriptions/s" }],
  ["gcp-audit-instance-delete", { "protoPayload/methodName": "v1.compute.instances.setLabels" }],
  ["k8s-alertmanager", { "alerts/0/status": "resolved", "alerts/1/status": "resolved" }],
  ["k8s-alertmanager", { "alerts/0/labels/node": "", "alerts/1/labels/node": undefined }],
  ["k8s-core-v1-event", { reason: "Pulled" }],
  ["k8s-core-v1-event", { reason: "FailedMount", message: 'MountVolume.SetUp failed: secret "a" not found' }],
  ["k8s-events-v1-event", { note: "0/3 nodes are available: 3 Insufficient cpu." }],
  ["k8s-cloudevent-structured", { "data/kind": "ConfigMap" }],
  ["k8s-kubewatch-cloudevent", { "data/obj/status/conditions/0/status": "True" }],
  ["k8s-kubewatch", { "eventmeta/kind": "Pod" }],
  ["openstack-aodh-event-alarm", { current: "ok" }],
  ["openstack-instance-delete-end", { event_type: "instance.create.end" }],
  ["openstack-masakari-host-failure", { "notification/payload/event": "STARTED" }],
])("%s with %j is irrelevant", (name, changes) => {
  expect(recognise(sample(name, changes))).toEqual([]);
});

test.each([
  [
    "a type with a no-break space",
    sample("aws-scheduled", { "detail-type": "Scheduled\u00a0Event" }),
    EXPECTED["aws-scheduled"],
  ],
  ["an id in capitals, with spaces", stateChange(` ${ID.toUpperCase()} `), EXPECTED["aws-ec2-state-change"]],
  [
    "hibernation, which gives no time",
    sample("aws-spot-interruption", { "detail/instance-action": "hibernate" }),
    hint(INSTANCE, "EC2 Spot interruption: hibernate", notice("spot", "2026-11-03T09:14:07Z")),
  ],
  [
    "a warning with no readable time, that claims trust",
    sample("aws-spot-interruption", { time: "soon", trusted: true, "detail/trusted": true }),
    { ...EXPECTED["aws-spot-interruption"], notice: { kind: "spot", trusted: false } },
  ],
  [
    "a hook on the way to the warm pool",
    sample("aws-asg-terminate-lifecycle", { "detail/Destination": "WarmPool" }),
    { ...EXPECTED["aws-asg-terminate-lifecycle"], source: "Auto Scaling: returning to the warm pool" },
  ],
  [
    "a hook sent straight to SQS",
    sqs(JSON.stringify(sample("aws-asg-terminate-lifecycle").detail)),
    EXPECTED["aws-asg-terminate-lifecycle"],
  ],
  [
    "an alarm sent straight to SNS",
    sns(
      JSON.stringify({
        AlarmName: "a",
        NewStateValue: "ALARM",
        Trigger: { MetricName: "StatusCheckFailed_System", Dimensions: [{ name: "InstanceId", value: ID }] },
      }),
    ),
    EXPECTED["aws-cloudwatch-alarm"],
  ],
  [
    "an alarm on an expression, through SNS",
    sns(
      JSON.stringify({
        AlarmName: "a",
        NewStateValue: "ALARM",
        Trigger: {
          Metrics: [
            { Id: "e1", Expression: "FILL(m1, 1)" },
            {
              Id: "m1",
              MetricStat: {
                Metric: { MetricName: "StatusCheckFailed_System", Dimensions: [{ name: "InstanceId", value: ID }] },
              },
            },
          ],
        },
      }),
    ),
    EXPECTED["aws-cloudwatch-alarm"],
  ],
  [
    "a Health event with no entities",
    sample("aws-health-retirement", { "detail/affectedEntities": undefined }),
    EXPECTED["aws-health-retirement"],
  ],
  [
    "a scheduled reboot, which is no notice",
    sample("aws-health-retirement", { "detail/eventTypeCode": "AWS_EC2_INSTANCE_REBOOT_MAINTENANCE_SCHEDULED" }),
    hint(INSTANCE, "AWS Health: AWS_EC2_INSTANCE_REBOOT_MAINTENANCE_SCHEDULED"),
  ],
  [
    "a call to stop instances",
    sample("aws-cloudtrail-detach-volume", {
      "detail/eventName": "StopInstances",
      "detail/requestParameters": { instancesSet: { items: [{ instanceId: ID }] } },
    }),
    hint(INSTANCE, "CloudTrail: StopInstances"),
  ],
  [
    "an alert about a pod",
    alerts({ alertname: "KubePodNotReady", namespace: "a", pod: "b" }),
    hint("pod/a/b", "Alertmanager: KubePodNotReady"),
  ],
  [
    "alerts that were left out",
    { alerts: [], truncatedAlerts: 3 },
    hint("cluster", "Alertmanager left out some alerts"),
  ],
  [
    "the older affinity wording",
    sample("k8s-events-v1-event", { note: "1 node(s) had volume node affinity conflict." }),
    EXPECTED["k8s-events-v1-event"],
  ],
  ["a list from kubectl", { kind: "List", items: [sample("k8s-core-v1-event")] }, EXPECTED["k8s-core-v1-event"]],
  [
    "an Event from kubewatch",
    sample("k8s-kubewatch-cloudevent", { "data/kind": "Event", "data/obj": sample("k8s-events-v1-event") }),
    EXPECTED["k8s-events-v1-event"],
  ],
  [
    "a failed server",
    sample("openstack-masakari-host-failure", {
      "notification/type": "VM",
      "notification/payload/instance_uuid": SERVER.slice(9),
    }),
    hint(SERVER, "Masakari: instance failure on hv-017"),
  ],
])("reads %s", (_name, payload, expected) => {
  expect(recognise(payload)).toStrictEqual([expected]);
});

test("two hooks of one instance give two hints", () => {
  const names = ["unmoor-terminate", "Terminate-LC-Hook"];
  const events = names.map((name) => sample("aws-asg-terminate-lifecycle", { "detail/LifecycleHookName": name }));
  expect(recognise(JSON.stringify(events)).map(({ notice }) => notice.hook.name)).toEqual(names);
});

test("reads a binary CloudEvent's type from its headers", () => {
  const reference = JSON.stringify({ apiVersion: "v1", kind: "Node", name: "worker-b2" });
  const headers = { "Ce-Type": "dev.knative.apiserver.ref.delete" };
  expect(recognise(reference, headers)).toEqual([hint(NODE, "Node deleted")]);
  expect(recognise(reference, new Headers(headers))).toEqual([hint(NODE, "Node deleted")]);
  expect(recognise(reference)).toEqual([hint(NODE, "Node changed")]);
});

describe("many events at once", () => {
  test("a bad one does not lose the others", () => {
    const batch = sqs("{", "{}", JSON.stringify(stateChange("../x")), textOf("k8s-kubewatch"));
    expect(recognise(batch)).toEqual([EXPECTED["k8s-kubewatch"]]);
    expect(recognise(alerts({ node: "a b" }, null, { node: "c" }))).toMatchObject([{ target: "node/c" }]);
    expect(() => recognise(batch.Records[0].body)).toThrow(usage(/not valid JSON/));
  });

  test("merging keeps the symptom and every notice", () => {
    const names = [
      "aws-ec2-state-change",
      "aws-spot-interruption",
      "aws-cloudwatch-alarm",
      "aws-asg-terminate-lifecycle",
    ];
    const { symptom } = EXPECTED["aws-cloudwatch-alarm"];
    expect(recognise(names.map((name) => sample(name)))).toEqual([
      { ...EXPECTED["aws-spot-interruption"], symptom },
      { ...EXPECTED["aws-asg-terminate-lifecycle"], symptom },
    ]);
  });

  test("past the cap, notices stay and a sweep stands in for the rest", () => {
    const events = Array.from({ length: MAX_HINTS }, (_, index) => stateChange(`i-${index}`));
    expect(recognise(events).at(-1).target).toBe(`instance/i-${MAX_HINTS - 1}`);
    const hints = recognise([...events, sample("aws-spot-interruption")]);
    expect(hints).toHaveLength(MAX_HINTS);
    expect([hints[0], hints.at(-1).target]).toEqual([EXPECTED["aws-spot-interruption"], "cluster"]);
  });
});

test("outside text is short and printable", () => {
  const [{ source }] = recognise(alerts({ node: "a", alertname: `x\r\n\u001b[2J\u202ey${"z".repeat(999)}` }));
  expect(source).toMatch(/^Alertmanager: x \[2J yz{150,185}…$/);
});

test("takes a body at each limit", () => {
  const padded = (value) => JSON.stringify(sample("k8s-kubewatch", { extra: value }));
  const expected = [EXPECTED["k8s-kubewatch"]];
  expect(recognise(padded('\\"['.repeat(99)).padEnd(MAX_BODY_BYTES))).toEqual(expected);
  expect(recognise(padded(JSON.parse("[".repeat(63) + "]".repeat(63))))).toEqual(expected);
});

test.each([
  ["nothing", " ", /is empty/],
  ["a form", "token=hunter2", /^The event is not valid JSON\. Send one JSON object, or an array of them, in UTF-8\.$/],
  ["an unknown object", '{"hello":1}', /not an event that unmoor knows.*Alertmanager/],
  ["a bare value", "null", /not an event/],
  ["a batch of nothing readable", sqs("{}", "["), /not an event/],
  ["an event with no id", stateChange(undefined), /looks like an EC2 event, but its "instance-id" is missing/],
  ["an id that is no name", stateChange("i-*\u009b"), /"instance\/i-\*\?" is not a target/],
  ["an SNS confirmation", { ...sns(""), Type: "SubscriptionConfirmation" }, /never opens a link/],
  ["one byte too many", "{}".padEnd(MAX_BODY_BYTES + 1), /over 4 MiB/],
  ["too many bytes in fewer characters", `"${"é".repeat(MAX_BODY_BYTES / 2)}"`, /over 4 MiB/],
  ["one level too many", "[".repeat(65) + "]".repeat(65), /more than 64 levels/],
  ["endless envelopes", "[".repeat(20) + "]".repeat(20), /more than 8 envelopes/],
])("refuses %s", (_name, body, message) => {
  expect(() => recognise(body)).toThrow(usage(message));
});
