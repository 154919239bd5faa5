import { z } from "zod";
import { CloudRef } from "./machine.ts";
import type { Policy } from "./policy.ts";
import type { Node } from "./records.ts";

/** What is kept about a node, because its Node may be gone, or the API server down, when that is needed. */
export const Memory = z.object({
  node: z.string().optional(),
  uid: z.string().optional(),
  hostname: z.string().optional(),
  machine: CloudRef.optional(),
  /** The Node's own machine, which an heir does not change, and the first systemUUID that it showed for it. */
  hardware: z.object({ machine: z.string(), systemUuid: z.string() }).optional(),
  /** Since when the sweeps have not found this machine, and whether its kubelet has reported long after that. */
  unfound: z.object({ machine: z.string(), atMs: z.number(), heard: z.boolean() }).optional(),
  /** It was ignored, or outside the `nodeSelector`. */
  excluded: z.boolean(),
  /** The PersistentVolumes attached or pinned to it. */
  volumes: z.array(
    z.object({ name: z.string(), key: z.string().optional(), disk: CloudRef.optional(), ignored: z.boolean() }),
  ),
});
export type Memory = z.infer<typeof Memory>;

export const isExcluded = (node: Node, { nodeSelector }: Policy): boolean =>
  node.ignored || Object.entries(nodeSelector).some(([label, value]) => node.labels[label] !== value);
