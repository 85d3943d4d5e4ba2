using System;
using System.Collections.Generic;

namespace Cellmesh
{
    /// <summary>What an entity does with the answer to a search that it has asked.</summary>
    public delegate void Examine<T, in TMessage>(Entity<T> entity, TMessage message, Findings findings) where T : class, new();

    /// <summary>How an input has come.</summary>
    public readonly struct InputInfo
    {
        internal InputInfo(bool isFresh, double viewLag) => (IsFresh, ViewLag) = (isFresh, viewLag);

        /// <summary>Whether it is new. If none has come, the last repeats.</summary>
        public bool IsFresh { get; }

        /// <summary>How many seconds old the player's picture was. Rewind their shots by it.</summary>
        public double ViewLag { get; }
    }

    // A handler is given the same object for every message, so that none is garbage.
    public sealed unsafe partial class Cell
    {
        private readonly Dictionary<long, Handler> handlers = new Dictionary<long, Handler>();

        private delegate void Handler(in NativeEvent next);

        private delegate void Handler<T, TMessage>(Entity<T> entity, TMessage message, in NativeEvent next) where T : class, new();

        /// <summary>
        /// Says what a kind does with a message, given its sender, which for a timer is the default. As with all handlers, the
        /// next message is read into the same object: copy what you keep.
        /// </summary>
        public void On<T, TMessage>(Action<Entity<T>, TMessage, MeshId> handle) where T : class, new() where TMessage : class, new() =>
            Add(EventType.Message, (Entity<T> entity, TMessage message, in NativeEvent next) => handle(entity, message, next.Sender));

        /// <summary>Says what it does with a message of its own that comes back: one that Returns, or went with its player.</summary>
        public void OnUndelivered<T, TMessage>(Action<Entity<T>, TMessage, MeshId> handle)
            where T : class, new() where TMessage : class, new() =>
            Add(EventType.Undelivered, (Entity<T> entity, TMessage message, in NativeEvent next) => handle(entity, message, next.Sender));

        /// <summary>Says what it does with its player's input, in each tick.</summary>
        public void OnInput<T, TInput>(Action<Entity<T>, TInput, InputInfo> handle) where T : class, new() where TInput : class, new()
        {
            Types.RequireInput(typeof(TInput));
            Add(EventType.Input, (Entity<T> entity, TInput input, in NativeEvent next) =>
                handle(entity, input, new InputInfo(next.IsFresh, next.ViewLag)));
        }

        /// <summary>Says what it does with a message from its player.</summary>
        public void OnPlayer<T, TMessage>(Action<Entity<T>, TMessage> handle) where T : class, new() where TMessage : class, new() =>
            Add(EventType.FromPlayer, (Entity<T> entity, TMessage message, in NativeEvent _) => handle(entity, message));

        /// <summary>Says how it answers a request from its player.</summary>
        public void OnRequest<T, TRequest, TReply>(Func<Entity<T>, TRequest, TReply> answer)
            where T : class, new() where TRequest : class, new() where TReply : class, new()
        {
            Types.RequireReply(typeof(TRequest), typeof(TReply));
            Add(EventType.FromPlayer, (Entity<T> entity, TRequest request, in NativeEvent _) => Reply(answer(entity, request)));
        }

        /// <summary>Says how it decides on an offer, given its maker: with what it gives for that, or null to decline.</summary>
        public void OnOffer<T, TOffer, TReply>(Func<Entity<T>, TOffer, MeshId, TReply?> decide)
            where T : class, new() where TOffer : class, new() where TReply : class, new()
        {
            Types.RequireReply(typeof(TOffer), typeof(TReply));
            Add(EventType.Offer, (Entity<T> entity, TOffer offer, in NativeEvent next) => Reply(decide(entity, offer, next.Sender)));
        }

        /// <summary>Says how it ends an exchange that it has offered: it takes the reply, or with none, its offer back.</summary>
        public void OnSettled<T, TOffer, TReply>(Action<Entity<T>, TOffer, TReply?> settle)
            where T : class, new() where TOffer : class, new() where TReply : class, new()
        {
            Types.RequireReply(typeof(TOffer), typeof(TReply));
            (Layout<TReply> layout, var reply) = (Types.LayoutOf<TReply>(), new TReply());
            Add(EventType.Settled, (Entity<T> entity, TOffer offer, in NativeEvent next) =>
            {
                if (next.Reply != null)
                {
                    layout.Read(next.Reply, reply);
                }
                settle(entity, offer, next.Reply != null ? reply : null);
            });
        }

        /// <summary>Says what it does with the findings of a far search.</summary>
        public void OnFindings<T, TMessage>(Examine<T, TMessage> examine) where T : class, new() where TMessage : class, new() =>
            Add(EventType.Findings, (Entity<T> entity, TMessage message, in NativeEvent next) =>
                examine(entity, message, new Findings(this, next.Findings, isFar: true)));

        /// <summary>Says what it does when its player has gone. It has despawned, unless it is kept or outlives them.</summary>
        public void OnLeft<T>(Action<Entity<T>> handle) where T : class, new() =>
            handlers[KeyOf(EventType.Left, Types.KindOf(typeof(T)), 0)] = (in NativeEvent next) => handle((Entity<T>)slots[next.Slot]!);

        private static long KeyOf(EventType type, uint kind, uint message) => ((long)type << 24) | (kind << 12) | message;

        private void Add<T, TMessage>(EventType type, Handler<T, TMessage> handle) where T : class, new() where TMessage : class, new()
        {
            (Layout<TMessage> layout, var message) = (Types.LayoutOf<TMessage>(), new TMessage());
            handlers[KeyOf(type, Types.KindOf(typeof(T)), Types.NumberOf(typeof(TMessage)))] = (in NativeEvent next) =>
            {
                layout.Read(next.Data, message);
                handle((Entity<T>)slots[next.Slot]!, message, next);
            };
        }

        private void Reply<TReply>(TReply? reply) where TReply : class, new()
        {
            fixed (byte* data = reply is null ? null : Types.Encode(reply, out _))
            {
                // A player may have sent a request as a plain message, and then waits for nothing.
                if (data != null && Native.cellmesh_reply(Handle, data) is < 0 and not (int)Problem.WrongState and int status)
                {
                    throw Native.Failure(status);
                }
            }
        }
    }
}
