// Longhorn's own records, as far as unmoor reads them. Nothing acts on them here.
import { type Client, ignoring } from "./client.ts";
import type { LabNode } from "./node.ts";
import { eventually } from "./wait.ts";

export const LONGHORN = "driver.longhorn.io";
const apiVersion = "longhorn.io/v1beta2";

type Copy = { node: LabNode; failed?: boolean };

export async function installLonghornKinds(admin: Client): Promise<void> {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  for (const kind of ["Volume", "Replica"]) {
    const plural = `${kind.toLowerCase()}s`;
    const versions = [{ name: "v1beta2", served: true, storage: true, schema }];
    const spec = { group: "longhorn.io", scope: "Namespaced", names: { kind, plural }, versions };
    await admin
      .create({ kind: "CustomResourceDefinition", metadata: { name: `${plural}.longhorn.io` }, spec })
      .catch(ignoring(409));
  }
}

export async function addLonghornVolume(admin: Client, namespace: string, handle: string, copies: Copy[]) {
  await installLonghornKinds(admin);
  const status = { robustness: "unknown" };
  // A new kind takes a moment to be served.
  await eventually(() => admin.create({ apiVersion, kind: "Volume", metadata: { name: handle, namespace }, status }));
  for (const { node, failed } of copies) {
    const metadata = { name: `${handle}-${node.name}`, namespace, labels: { longhornvolume: handle } };
    const spec = {
      volumeName: handle,
      nodeID: node.name,
      healthyAt: "2026-01-01T00:00:00Z",
      failedAt: failed ? "2026-01-02T00:00:00Z" : "",
    };
    await eventually(() => admin.create({ apiVersion, kind: "Replica", metadata, spec }));
  }
}
