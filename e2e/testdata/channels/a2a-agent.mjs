// A travel agent on the official SDK. It asks for a date, and books a moment after it has one.
import express from "express";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";

const executor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const status = (state, text) => {
      const message = text && { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state, message } })));
    };
    bus.publish(AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } })));
    await new Promise((resolve) => setTimeout(resolve, 50));
    if (task) {
      const parts = [{ text: `Booked for ${userMessage.parts[0].content.value}.` }, { data: { seat: "12A" } }];
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact: { artifactId: "ticket", parts } })));
      status("TASK_STATE_COMPLETED");
    } else {
      status("TASK_STATE_INPUT_REQUIRED", "Which day?");
    }
    bus.finished();
  },
  async cancelTask() {},
};

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name: "Travel", description: "Books trains.", version: "1", capabilities: {},
    supportedInterfaces: [{ url: `${url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/rpc", (req, res, next) => (req.headers.authorization === `Bearer ${process.argv[2]}` ? next() : res.sendStatus(401)));
  app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  console.error(`listening ${url}`);
});
