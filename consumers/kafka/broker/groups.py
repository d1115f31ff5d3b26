"""Consumer groups under Kafka's classic protocol, and their offsets.

A rebalance waits until every member has joined again, or has been dropped for silence. Then the oldest member, the
leader, is told who is there, and the assignments that it sends are handed to the others.
"""

import asyncio
import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from kafka.protocol import consumer

from consumers.kafka.broker.codes import Code


class Phase(Enum):
    JOINING = auto()
    SYNCING = auto()
    STABLE = auto()


@dataclass
class Member:
    protocols: dict[str, bytes]
    session_timeout: float
    rebalance_timeout: float
    assignment: bytes = b""
    expiry: asyncio.TimerHandle | None = None
    waiting: asyncio.Future[Any] | None = None  # for the answer to a join or a sync, whichever the phase calls for


@dataclass
class Group:
    generation: int = 0
    phase: Phase = Phase.STABLE
    members: dict[str, Member] = field(default_factory=dict)
    invited: set[str] = field(default_factory=set)
    offsets: dict[tuple[str, int], tuple[int, str]] = field(default_factory=dict)
    deadline: asyncio.TimerHandle | None = None

    async def join(self, request: Any) -> Any:
        name = request.member_id or str(uuid.uuid4())
        protocols = {protocol.name: protocol.metadata for protocol in request.protocols}
        others = [member.protocols for other, member in self.members.items() if other != name]
        if not set(protocols).intersection(*others):
            return _refused_join(Code.INCONSISTENT_GROUP_PROTOCOL, request.member_id)
        if not request.member_id and request.version >= 4:
            self.invited.add(name)
            return _refused_join(Code.MEMBER_ID_REQUIRED, name)
        if request.member_id and name not in self.members and name not in self.invited:
            return _refused_join(Code.UNKNOWN_MEMBER_ID, name)
        self.invited.discard(name)
        timeouts = (
            request.session_timeout_ms / 1000,
            max(request.rebalance_timeout_ms, request.session_timeout_ms) / 1000,
        )
        member = self.members.setdefault(name, Member(protocols, *timeouts))
        member.protocols = protocols
        self._rebalance()
        answer = self._wait(member)
        self._finish_joining()
        return await asyncio.shield(answer)

    async def sync(self, request: Any) -> Any:
        if code := self.check(request.member_id, request.generation_id, not_in=Phase.JOINING):
            return consumer.SyncGroupResponse(error_code=code, assignment=b"")
        member = self.members[request.member_id]
        if self.phase is Phase.STABLE:
            return consumer.SyncGroupResponse(assignment=member.assignment)
        answer = self._wait(member)
        if request.member_id == next(iter(self.members)):
            assignments = {entry.member_id: entry.assignment for entry in request.assignments}
            self.phase = Phase.STABLE
            for name, each in self.members.items():
                each.assignment = assignments.get(name, b"")
                self._answer(name, consumer.SyncGroupResponse(assignment=each.assignment))
        return await asyncio.shield(answer)

    def check(self, name: str, generation: int, not_in: Phase) -> int:
        """Whether a member may speak now. Being heard renews its session."""
        if name not in self.members:
            return Code.UNKNOWN_MEMBER_ID
        if generation != self.generation:
            return Code.ILLEGAL_GENERATION
        self._renew(name)
        return Code.REBALANCE_IN_PROGRESS if self.phase is not_in else Code.NONE

    def remove(self, name: str) -> int:
        if name not in self.members:
            return Code.UNKNOWN_MEMBER_ID
        self._rebalance()
        self._answer(name, _refused_join(Code.UNKNOWN_MEMBER_ID, name))
        _cancel(self.members.pop(name).expiry)
        self._finish_joining()
        return Code.NONE

    def _rebalance(self) -> None:
        if self.phase is not Phase.JOINING:
            for name in self.members:
                self._answer(name, consumer.SyncGroupResponse(error_code=Code.REBALANCE_IN_PROGRESS, assignment=b""))
            self.phase = Phase.JOINING
            patience = max(member.rebalance_timeout for member in self.members.values())
            self.deadline = asyncio.get_running_loop().call_later(patience, self._drop_latecomers)

    def _drop_latecomers(self) -> None:
        for name in [name for name, member in self.members.items() if not member.waiting]:
            self.remove(name)

    def _finish_joining(self) -> None:
        if not all(member.waiting for member in self.members.values()):
            return
        _cancel(self.deadline)
        self.generation += 1
        self.phase = Phase.SYNCING if self.members else Phase.STABLE
        if not self.members:
            return
        leader, members = next(iter(self.members)), self.members.values()
        protocol = next(name for name in self.members[leader].protocols if all(name in m.protocols for m in members))
        roll = [
            consumer.JoinGroupResponse.JoinGroupResponseMember(member_id=name, metadata=member.protocols[protocol])
            for name, member in self.members.items()
        ]
        for name in self.members:
            response = consumer.JoinGroupResponse(
                generation_id=self.generation,
                protocol_name=protocol,
                leader=leader,
                member_id=name,
                members=roll if name == leader else [],
            )
            self._answer(name, response)

    def _wait(self, member: Member) -> asyncio.Future[Any]:
        """A member that waits for an answer cannot send heartbeats, so its session does not run."""
        _cancel(member.expiry)
        member.waiting = member.waiting or asyncio.get_running_loop().create_future()
        return member.waiting

    def _answer(self, name: str, response: Any) -> None:
        member = self.members[name]
        if member.waiting:
            member.waiting.set_result(response)
            member.waiting = None
            self._renew(name)

    def _renew(self, name: str) -> None:
        member = self.members[name]
        _cancel(member.expiry)
        if not member.waiting:
            member.expiry = asyncio.get_running_loop().call_later(member.session_timeout, self.remove, name)


class Groups:
    def __init__(self) -> None:
        self._groups: defaultdict[str, Group] = defaultdict(Group)

    async def join(self, request: Any) -> Any:
        return await self._groups[request.group_id].join(request)

    async def sync(self, request: Any) -> Any:
        return await self._groups[request.group_id].sync(request)

    async def heartbeat(self, request: Any) -> Any:
        code = self._groups[request.group_id].check(request.member_id, request.generation_id, not_in=Phase.JOINING)
        return consumer.HeartbeatResponse(error_code=code)

    async def leave(self, request: Any) -> Any:
        return consumer.LeaveGroupResponse(error_code=self._groups[request.group_id].remove(request.member_id))

    async def commit(self, request: Any, injected: int = Code.NONE) -> Any:
        group, generation, code = self._groups[request.group_id], request.generation_id_or_member_epoch, injected
        if not code and (group.members or generation >= 0):  # an empty group takes offsets from anyone
            code = group.check(request.member_id, generation, not_in=Phase.SYNCING)
        TopicResult = consumer.OffsetCommitResponse.OffsetCommitResponseTopic

        def store(name: str, part: Any) -> Any:
            if not code:
                group.offsets[name, part.partition_index] = part.committed_offset, part.committed_metadata or ""
            return TopicResult.OffsetCommitResponsePartition(partition_index=part.partition_index, error_code=code)

        results = [
            TopicResult(name=topic.name, partitions=[store(topic.name, part) for part in topic.partitions])
            for topic in request.topics
        ]
        return consumer.OffsetCommitResponse(topics=results)

    async def committed(self, request: Any) -> Any:
        offsets = self._groups[request.group_id].offsets
        TopicResult = consumer.OffsetFetchResponse.OffsetFetchResponseTopic
        asked = [(topic.name, index) for topic in request.topics or () for index in topic.partition_indexes]
        found = defaultdict(list)
        for name, index in offsets if request.topics is None else asked:
            offset, note = offsets.get((name, index), (-1, ""))
            found[name].append(
                TopicResult.OffsetFetchResponsePartition(partition_index=index, committed_offset=offset, metadata=note)
            )
        return consumer.OffsetFetchResponse(topics=[TopicResult(name=name, partitions=found[name]) for name in found])


def _refused_join(code: int, name: str) -> Any:
    return consumer.JoinGroupResponse(error_code=code, protocol_name="", leader="", member_id=name, members=[])


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
