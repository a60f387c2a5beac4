"""A LangGraph agent over the mailbox. As a program, it resumes the thread in a checkpoint file."""

import json
import sys

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import tools_condition
from langgraph.types import Command
from mailbox_story import Mailbox
from sayso import Guard
from sayso.langchain import GuardMiddleware
from sayso.langgraph import GuardedToolNode

THREAD = {"configurable": {"thread_id": "chat"}}


def with_node(tools, checkpointer=None):
    model = ChatOpenAI(model="scripted").bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    graph.add_node("tools", GuardedToolNode(Guard(), tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer)


def with_middleware(tools, checkpointer=None):
    middleware = [GuardMiddleware(Guard())]
    return create_agent(ChatOpenAI(model="scripted"), tools, middleware=middleware, checkpointer=checkpointer)


if __name__ == "__main__":
    mailbox = Mailbox()
    with SqliteSaver.from_conn_string(sys.argv[1]) as checkpoints:
        with_node(mailbox.tools, checkpoints).invoke(Command(resume=True), THREAD)
    print(json.dumps(mailbox.sent))
