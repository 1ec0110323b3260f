// An outside agent on the official SDK. Each line of input is [method, params]; each line of output is what came back.
import { createInterface } from "node:readline";
import * as wire from "@a2a-js/sdk";
import { ClientFactory, DefaultAgentCardResolver, JsonRpcTransportFactory } from "@a2a-js/sdk/client";

const [url, token] = process.argv.slice(2);
const fetchImpl = (at, init) => {
  const headers = new Headers(init?.headers);
  headers.set("Authorization", `Bearer ${token}`);
  return fetch(at, { ...init, headers });
};
const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })], cardResolver: new DefaultAgentCardResolver({ fetchImpl }) });
const client = await factory.createFromUrl(url);

const all = async (stream) => (await Array.fromAsync(stream)).map((event) => wire.StreamResponse.toJSON(event));
const methods = {
  card: async () => wire.AgentCard.toJSON(await client.getAgentCard()),
  send: async (p) => wire.Task.toJSON(await client.sendMessage(wire.SendMessageRequest.fromJSON(p))),
  stream: (p) => all(client.sendMessageStream(wire.SendMessageRequest.fromJSON(p))),
  get: async (p) => wire.Task.toJSON(await client.getTask(wire.GetTaskRequest.fromJSON(p))),
  cancel: async (p) => wire.Task.toJSON(await client.cancelTask(wire.CancelTaskRequest.fromJSON(p))),
  list: async (p) => wire.ListTasksResponse.toJSON(await client.listTasks(wire.ListTasksRequest.fromJSON(p))),
  subscribe: async (p) => {
    const stream = client.resubscribeTask(wire.SubscribeToTaskRequest.fromJSON(p));
    await stream.next();
    console.error("subscribed");
    return all(stream);
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  const [method, params] = JSON.parse(line);
  console.log(JSON.stringify(await methods[method](params).catch((error) => ({ error: `${error.name}: ${error.message}` }))));
}
